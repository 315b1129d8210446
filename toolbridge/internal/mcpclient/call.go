package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

// Call runs a tool at most once. A failure's text calls the server by label.
func (l *Link) Call(ctx context.Context, label, tool string, arguments transcript.JSON) transcript.Result {
	l.count(1)
	defer l.count(-1)
	if arguments == nil {
		arguments = transcript.JSON(`{}`)
	}
	var cookies []string
	raw, ran, err := l.request(ctx, false, cmp.Or(l.server.Timeout, defaultCallTimeout), l.server.ReadTimeout, func(s *session, x *exchange) ([]byte, error) {
		if err := httpx.Confirm(x.ctx); err != nil {
			return nil, err
		}
		params := &mcp.CallToolParams{Name: tool, Arguments: arguments, Meta: withTrace(ctx, s.meta())}
		token, stop := s.watchProgress(x)
		defer stop()
		params.SetProgressToken(token)
		cookies = s.cookies.secrets()
		if s.stateless() {
			return s.callStateless(x, params, arguments)
		}
		return s.call(x, "tools/call", params)
	})
	if err == nil {
		err = roomForBlocks(ctx, raw)
	}
	result := l.outcome(ctx, label, raw, ran, err)
	redactor := redact.Redactor{}
	if err == nil {
		redactor = l.credentials.Redactor(arguments) // describe has seen to an error
	}
	redactor.With(cookies...).Result(&result)
	return result
}

func (l *Link) outcome(ctx context.Context, label string, raw []byte, ran bool, err error) transcript.Result {
	switch {
	case err == nil:
		result, err := readResult(raw)
		if err != nil {
			return Result(transcript.StatusError, "The tool ran, but the answer of %s is malformed: %v", label, err)
		}
		return result
	case errors.Is(err, errTooLarge):
		return Result(transcript.StatusError, "The tool ran on %s, but %v. Ask for less.", label, err)
	case serverError(err) != nil:
		l.invalidate() // the tool may have been removed or changed
		return Result(transcript.StatusError, "%s answered: %s", label, l.describe(err))
	}
	if status, ok := errors.AsType[*statusError](err); ok && status.rpc != nil {
		l.invalidate() // later protocol versions report that with a status
	}
	return Failure(ctx, label, l.describe(err), ran)
}

// roomForBlocks pays for a result's content blocks, each of which takes far more memory than its text.
func roomForBlocks(ctx context.Context, raw []byte) error {
	const maxBlocks, blockBytes, worthCounting = 100_000, 128, 8 << 10
	if len(raw) < worthCounting {
		return nil
	}
	blocks := int(gjson.GetBytes(raw, "content.#").Int())
	if blocks > maxBlocks {
		return fmt.Errorf("%w: the limit is %d content blocks", errTooLarge, maxBlocks)
	}
	_ = budget.IntakeOf(ctx).Grow(ctx, len(raw)+blocks*blockBytes) // a turn that is stopped still keeps the result
	return nil
}

func (l *Link) count(calls int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls += calls
}

// withTrace puts the trace context where MCP carries it on any transport.
func withTrace(ctx context.Context, meta mcp.Meta) mcp.Meta {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	for key, value := range carrier {
		meta[key] = value
	}
	return meta
}

// content is any kind of MCP content, or an embedded resource.
type content struct {
	Type        string   `json:"type"`
	Text        string   `json:"text"`
	Data        string   `json:"data"`
	Blob        string   `json:"blob"`
	MediaType   string   `json:"mimeType"`
	URI         string   `json:"uri"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Resource    *content `json:"resource"`
}

func readResult(raw []byte) (transcript.Result, error) {
	var reply struct {
		Content    []content       `json:"content"`
		Structured transcript.JSON `json:"structuredContent"`
		IsError    bool            `json:"isError"`
	}
	if err := decode(raw, &reply); err != nil {
		return transcript.Result{}, err
	}
	result := transcript.Result{Status: transcript.StatusOK}
	for _, c := range reply.Content {
		result.Parts = append(result.Parts, c.parts()...)
	}
	if reply.Structured != nil && string(reply.Structured) != "null" {
		result.Structured = unescape(reply.Structured)
		result.Parts = withStructured(result.Parts, result.Structured)
	}
	if reply.IsError {
		result.Status = transcript.StatusError
		if len(result.Parts) == 0 {
			result.Parts = transcript.Text("The tool failed and gave no reason.")
		}
	}
	return result, nil
}

// withStructured adds structured content to parts, unless a text says it all, so that the model need not read it twice.
// Servers send the same JSON as text, or wrap a plain value in an object of one member.
func withStructured(parts []transcript.Part, structured transcript.JSON) []transcript.Part {
	if slices.ContainsFunc(parts, func(p transcript.Part) bool { return p.Text == string(structured) }) {
		return parts
	}
	forms := []jsontext.Value{jsontext.Value(structured)}
	var members map[string]jsontext.Value
	if decode(structured, &members) == nil && len(members) == 1 {
		for _, only := range members {
			var plain string
			if decode(only, &plain) == nil && slices.ContainsFunc(parts, func(p transcript.Part) bool { return p.Text == plain }) {
				return parts
			}
			forms = append(forms, only)
		}
	}
	for i, part := range parts {
		if sameJSON(part.Text, forms) {
			parts[i].Text = string(unescape([]byte(part.Text)))
			return parts
		}
	}
	return append(parts, transcript.Part{Data: structured})
}

// unescape writes out the characters that JSON has as \uXXXX, since a model reads the JSON as text.
func unescape(data []byte) []byte {
	if !bytes.Contains(data, []byte(`\u`)) {
		return data
	}
	plain, err := jsontext.AppendFormat(nil, data, textx.LenientJSON())
	if err != nil {
		return data
	}
	return plain
}

// sameJSON reports whether text is one of the forms, however it is spaced, ordered and escaped.
func sameJSON(text string, forms []jsontext.Value) bool {
	normal := func(value jsontext.Value) string {
		if value.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
			return ""
		}
		return string(value)
	}
	said := normal(jsontext.Value(text))
	return said != "" && slices.ContainsFunc(forms, func(form jsontext.Value) bool { return normal(form.Clone()) == said })
}

func (c content) parts() []transcript.Part {
	switch {
	case c.Type == "text":
		return transcript.Text(c.Text)
	case c.Type == "image", c.Type == "audio":
		return decodeFile(c.Data, c.MediaType, "")
	case c.Type == "resource_link":
		// It is text because a provider would try to fetch a part's URL, which only the server can resolve.
		link := transcript.Part{URL: cmp.Or(c.URI, "(no address)"), Name: c.Name, MediaType: c.MediaType}
		return transcript.Text(strings.TrimSpace(link.String() + " " + c.Description))
	case c.Resource != nil && c.Resource.Blob != "":
		return decodeFile(c.Resource.Blob, c.Resource.MediaType, c.Resource.URI)
	case c.Resource != nil:
		return []transcript.Part{{Text: fmt.Sprintf("[resource %s]", c.Resource.URI)}, {Text: c.Resource.Text}}
	}
	return transcript.Text(strings.TrimSpace(fmt.Sprintf("[content of the unknown type %q] %s", c.Type, c.Text)))
}

func decodeFile(encoded, mediaType, name string) []transcript.Part {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return transcript.Text(fmt.Sprintf("[%s that is not valid base64]", cmp.Or(mediaType, "a file")))
	}
	return []transcript.Part{{Bytes: data, MediaType: cmp.Or(mediaType, "application/octet-stream"), Name: name}}
}
