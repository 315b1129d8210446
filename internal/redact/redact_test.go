package redact_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/transcript"
)

const key = "sk-live/0123456789+abcdef"

func jsonEscape(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func unicodeEscape(text string) (escaped string) {
	for _, unit := range utf16.Encode([]rune(text)) {
		escaped += fmt.Sprintf(`\u%04X`, unit)
	}
	return escaped
}

func TestLayersOfEscapes(t *testing.T) {
	escapes := []func(string) string{jsonEscape, unicodeEscape, url.PathEscape, html.EscapeString, strings.NewReplacer("/", `\/`, `\`, `\\`).Replace}
	random := rand.New(rand.NewPCG(1, 2))
	for _, secret := range []string{key, `pa"ss<wo>rd&'\more`, "pass word 失敗 😀", "100%41sure&amp;\"so"} {
		r := redact.New(secret)
		if got := r.Text("?k=" + url.QueryEscape(secret) + "&n=1"); got != "?k=[redacted]&n=1" {
			t.Errorf("%q in a query: %q", secret, got)
		}
		for range 200 {
			before, value, after := "a \"b\" 5% ", secret, " <c>\n"
			for range random.IntN(4) {
				escape := escapes[random.IntN(len(escapes))]
				before, value, after = escape(before), escape(value), escape(after)
			}
			if got := r.Text(before + value + after); got != before+redact.Mark+after {
				t.Fatalf("%q as %q: got %q", secret, value, got)
			}
		}
	}
}

func TestBase64AtAnyAlignment(t *testing.T) {
	secret := strings.Repeat(key+"?>~", 3)
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for offset := range 6 {
			encoded := encoding.EncodeToString([]byte("user:x"[:offset] + secret + "\n"))
			wrapped := encoded[:76] + "\r\n" + encoded[76:]
			for _, text := range []string{encoded, wrapped, jsonEscape(wrapped), url.QueryEscape(encoded)} {
				if got := redact.New(secret).Text(text); !strings.Contains(got, redact.Mark) || len(got) > 30 {
					t.Errorf("%q: got %q", text, got)
				}
			}
		}
	}
}

func TestManyValuesAreEachFound(t *testing.T) {
	values := []string{key}
	for i := range 500 {
		values = append(values, fmt.Sprintf("same-prefix-%04d", i), fmt.Sprintf("%04d-own", i))
	}
	many := redact.New(values...).WithRules(redact.Rule{Value: "pin"})
	for _, value := range append(values, "pin") {
		for _, text := range []string{value, "a " + value, unicodeEscape(value) + " b", base64.StdEncoding.EncodeToString([]byte("u:" + value))} {
			want := redact.Redactor{}.WithRules(redact.Rule{Value: value}).Text(text)
			if got := many.Text(text); (got == text) != (want == text) || strings.Contains(got, value) {
				t.Fatalf("%q became %q, and with only its own value %q", text, got, want)
			}
		}
	}
	if text := "same-prefix-9999"; many.Text(text) != text {
		t.Errorf("%q became %q", text, many.Text(text))
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	r := redact.New(key, "none", "")
	for _, text := range []string{"", "none of 100% &amp; \\u00e9 %zz \\", `{"a": "\u003c", "n": 1.0}`, key[1:], "\xff%", `\ud83d\u`} {
		if got := r.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestJSONStaysValid(t *testing.T) {
	r := redact.New(key, "12345678", `{"user":"me"}`)
	for data, want := range map[string]string{
		`{"n": 12345678, "big": 1e400, "k": "sk-live\/0123456789+abcdef"}`: `{"n": "[redacted]", "big": 1e400, "k": "[redacted]"}`,
		`{"login":{"user":"me"}}`: `"{\"login\":[redacted]}"`,
	} {
		if got := r.JSON(transcript.JSON(data)); string(got) != want {
			t.Errorf("%s: got %s", data, got)
		}
	}
}

func TestEveryField(t *testing.T) {
	r, data := redact.New(key), transcript.JSON(`"`+key+`"`)
	result := transcript.Result{Structured: data, Parts: []transcript.Part{
		{Text: key}, {Data: data}, {URL: "https://a.test/?k=" + url.QueryEscape(key), Name: key, MediaType: key},
		{Bytes: []byte(key)}, {Bytes: []byte("\xff" + key + "\x00")},
	}}
	r.Result(&result)
	requests := []transcript.Request{
		{Remote: &transcript.Remote{}, Call: transcript.Call{Name: key, Arguments: key}, Questions: []transcript.Question{{Question: key, Choices: []string{key}}}},
		{Call: transcript.Call{Arguments: key}},
	}
	r.RemoteRequests(requests)
	var log bytes.Buffer
	r.Logger(slog.New(slog.NewJSONHandler(&log, nil))).With("a", key).WithGroup("g").Info(key, "error", errors.New(key), slog.Group("b", "c", key))
	all := fmt.Sprintf("%s %s %s %v %v %s", result.Structured, result.Parts, result.Parts[3].Bytes, requests[0].Call, requests[0].Questions, &log)
	if strings.Contains(all, "0123456789") || strings.Count(all, redact.Mark) != 15 {
		t.Errorf("got %s", all)
	}
	if got := string(result.Parts[4].Bytes); got != "\xff"+strings.Repeat("*", len(key))+"\x00" {
		t.Errorf("the binary file is %q", got)
	}
	if requests[1].Call.Arguments != key {
		t.Error("a call of our own was changed")
	}
}

func FuzzText(f *testing.F) {
	f.Add(`{"a":"\u0041%4`, `1&amp;"}`)
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := redact.New(key).Text(before + key + after); strings.Contains(got, key) {
			t.Errorf("got %q", got)
		}
	})
}

func BenchmarkTenMegabytes(b *testing.B) {
	r := redact.New(key, "another-credential-0123", "Bearer another-credential-0123")
	for name, line := range map[string]string{
		"prose": "pod web-1 is Running on node a\n", "escapes": `{\"url\":\"a%2Fb\\n&amp;\"}`, "backslashes": `\`, "keys": key + " ",
	} {
		text := strings.Repeat(line, 10<<20/len(line))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				r.Text(text)
			}
		})
	}
}
