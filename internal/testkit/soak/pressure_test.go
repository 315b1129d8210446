//go:build linux

package soak

import (
	"bytes"
	"context"
	endian "encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bridle/bridle/internal/a2awire"
)

// nearLimit is the size of a request that is just within the limit of 10 MiB.
const nearLimit = 10<<20 - 1000

// list returns a JSON array of so many items or, for zero, of as many as fit in a request.
func list(item string, count int) string {
	if count == 0 {
		count = nearLimit / (len(item) + 1)
	}
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

// field returns a protobuf field whose content is fields or text.
func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

// A rawRequest is sent as it is, since a client would need the memory that the server must not.
type rawRequest struct {
	path, contentType string
	body              []byte
}

func jsonRequest(path, body string) rawRequest {
	return rawRequest{path, "application/json", []byte(body)}
}

func rpcRequest(method, params string) rawRequest {
	return jsonRequest("/", `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`)
}

func grpcRequest(method string, message []byte) rawRequest {
	frame := endian.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	return rawRequest{"/lf.a2a.v1.A2AService/" + method, "application/grpc", append(frame, message...)}
}

// open returns the response with its body unread. Each request has a connection of its own.
func (r rawRequest) open(ctx context.Context, url, user string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {r.contentType}, "Accept": {"application/json, text/event-stream"}, "X-User-Id": {user}}
	transport := &http.Transport{DisableKeepAlives: true, Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}}
	transport.Protocols.SetUnencryptedHTTP2(r.contentType == "application/grpc")
	transport.Protocols.SetHTTP1(r.contentType != "application/grpc")
	return transport.RoundTrip(request)
}

var outcomes = regexp.MustCompile(`message 1 has|100000.values|memory|its escapes|additional properties`)

// outcome returns the words that show how a request ended.
func (r rawRequest) outcome(ctx context.Context, url, user string) string {
	response, err := r.open(ctx, url, user)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	text := fmt.Sprint(response.Header.Get("Grpc-Message"), response.Trailer.Get("Grpc-Message"), string(body), err)
	if words := outcomes.FindString(strings.ReplaceAll(text, "%20", " ")); words != "" {
		return words
	}
	return fmt.Sprintf("%.300s", text)
}

const answered, tooManyValues, noMemory, expands = "message 1 has", "100000 values", "memory", "its escapes"

type shape struct {
	request func() rawRequest
	want    string
}

// shapes are the requests that cost most for their size. "At the limit" has as many values as are decoded, and text for the rest.
func shapes() map[string]shape {
	const object, chain, chainValues = `{"":0}`, `{"":{"":{"":{"":{"":{"":{"":{"":{"":{"":0}}}}}}}}}}`, 11
	const chains = (a2awire.MaxValues - 100) / chainValues
	text := func(size int) string { return `{"kind":"text","text":"` + strings.Repeat("x", size) + `"}` }
	all := map[string]shape{}
	for transport, request := range map[string]func(message string) rawRequest{
		"1.0":  func(message string) rawRequest { return rpcRequest("SendMessage", message) },
		"0.3":  func(message string) rawRequest { return rpcRequest("message/send", message) },
		"REST": func(message string) rawRequest { return jsonRequest("/message:send", message) },
	} {
		add := func(name, want string, members func() string) {
			all[transport+"/"+name] = shape{func() rawRequest { return request(`{"message":{"role":"user",` + members() + `}}`) }, want}
		}
		data := func(items string) string { return `{"kind":"data","data":{"items":` + items + `}}` }
		add("text", answered, func() string { return `"parts":[` + text(nearLimit) + `]` })
		add("markup", answered, func() string { return `"parts":[` + strings.ReplaceAll(text(nearLimit), "xx", "<>") + `]` })
		add("not UTF-8", expands, func() string { return `"parts":[` + strings.ReplaceAll(text(nearLimit), "xx", "x\xff") + `]` })
		add("quotes", expands, func() string { return `"parts":[` + data(list(`"\"\"\"\""`, 0)) + `]` })
		add("objects", answered, func() string { return `"parts":[` + data(list(object, 0)) + `]` })
		add("numbers", answered, func() string { return `"parts":[` + data(list("0", 0)) + `]` })
		add("at the limit", answered, func() string { return `"parts":[` + data(list(chain, chains)) + "," + text(nearLimit-chains*52) + `]` })
		add("parts at the limit", answered, func() string { return `"parts":` + list(text(280), 33_000) })
		add("metadata", tooManyValues, func() string { return `"parts":[` + text(1) + `],"metadata":{"items":` + list(object, 0) + `}` })
		add("parts", tooManyValues, func() string { return `"parts":` + list("{}", 0) })
	}
	ask := func(name, want string, arguments func() string) {
		all["MCP/"+name] = shape{func() rawRequest {
			call := rpcRequest("tools/call", `{"name":"ask_agent","arguments":{"agent":"agent",`+arguments()+`}}`)
			call.path = "/mcp"
			return call
		}, want}
	}
	ask("text", answered, func() string { return `"message":"` + strings.Repeat("x", nearLimit) + `"` })
	ask("objects", tooManyValues, func() string { return `"message":` + list(object, 0) })
	ask("at the limit", "additional properties", func() string {
		return `"more":` + list(chain, chains) + `,"message":"` + strings.Repeat("x", nearLimit-chains*52) + `"`
	})

	const parts, partText, partRaw, partData, structValue, listValue = 5, 1, 2, 4, 5, 6
	idAndRole := protowire.AppendVarint(protowire.AppendTag(field(1, []byte("id")), 4, protowire.VarintType), 1)
	send := func(name, want string, message func() []byte) {
		all["gRPC/"+name] = shape{func() rawRequest { return grpcRequest("SendMessage", field(2, idAndRole, message())) }, want}
	}
	nested := func(depth, count int) []byte {
		value := field(3) // an empty string
		for range depth {
			value = field(structValue, field(1, field(2, value)))
		}
		return field(parts, field(partData, field(listValue, bytes.Repeat(field(1, value), count))))
	}
	padding := func(size int) []byte { return field(parts, field(partText, bytes.Repeat([]byte("x"), size))) }
	send("text", answered, func() []byte { return padding(nearLimit) })
	send("control characters", expands, func() []byte { return field(parts, field(partText, make([]byte, nearLimit))) })
	send("file", answered, func() []byte { return field(parts, field(partRaw, make([]byte, nearLimit))) })
	send("objects", tooManyValues, func() []byte { return nested(1, nearLimit/10) })
	send("parts", tooManyValues, func() []byte { return bytes.Repeat(field(parts), nearLimit/2) })
	send("at the limit", answered, func() []byte { return append(nested(10, chains), padding(nearLimit-chains*64)...) })
	return all
}

func TestARequestOfAnyShapeStaysWithinMemory(t *testing.T) {
	t.Parallel()
	all := shapes()
	names := []string{"1.0/objects", "0.3/metadata", "REST/parts", "MCP/objects", "gRPC/objects", "gRPC/at the limit"}
	if *full {
		names = slices.Sorted(maps.Keys(all))
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			p := newPuppet(t, directory(t), "AUTOMEMLIMIT=off").start(t)
			if got := all[name].request().outcome(t.Context(), p.url, ""); got != all[name].want {
				t.Errorf("got %q, want %q", got, all[name].want)
			}
			p.wantPeakBelow(256 * megabyte)
		})
	}
}

func (p *process) wantPeakBelow(limit int) {
	p.t.Helper()
	peak := p.memory("VmHWM")
	p.t.Logf("peak RSS %d MB", peak/megabyte)
	if peak > limit {
		p.t.Errorf("that is past %d MB", limit/megabyte)
	}
}

// underCap is the limit that Bridle gives Go under a cap of 512 MB.
const underCap = "GOMEMLIMIT=390MiB"

func TestLargeRequestsAtOnceStayWithinMemory(t *testing.T) {
	t.Parallel()
	all := shapes()
	names, clients := []string{"1.0/text"}, 16
	if *full {
		names, clients = []string{"1.0/text", "1.0/markup", "0.3/objects", "REST/at the limit", "gRPC/at the limit", "MCP/text"}, 60
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			p, request := newPuppet(t, directory(t), underCap).start(t), all[name].request()
			ends := make([]string, clients)
			var sending sync.WaitGroup
			for i := range ends {
				sending.Go(func() { ends[i] = request.outcome(t.Context(), p.url, fmt.Sprint("user", i%8)) })
			}
			dial(t, p.url).say("", "hello", a2a.TaskStateCompleted)
			sending.Wait()
			slices.Sort(ends)
			ends = slices.Compact(ends)
			if !slices.Equal(ends, []string{noMemory, answered}) && !slices.Equal(ends, []string{answered}) {
				t.Errorf("the requests ended with %q, want answers and refusals", ends)
			}
			p.wantPeakBelow(512 * megabyte)
		})
	}
}

func TestClientsThatDoNotReadStayWithinMemory(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]func(id string) rawRequest{
		"GetTask":           func(id string) rawRequest { return rpcRequest("GetTask", `{"id":"`+id+`"}`) },
		"ListTasks":         func(string) rawRequest { return rpcRequest("ListTasks", `{"includeArtifacts":true}`) },
		"tasks/resubscribe": func(id string) rawRequest { return rpcRequest("tasks/resubscribe", `{"id":"`+id+`"}`) },
		"gRPC":              func(id string) rawRequest { return grpcRequest("GetTask", field(2, []byte(id))) },
	} {
		if name != "GetTask" && !*full {
			continue
		}
		t.Run(name, func(t *testing.T) {
			p := newPuppet(t, directory(t), underCap).start(t)
			request := read(string(dial(t, p.url).say("s", "write 10000000", a2a.TaskStateCompleted).ID))
			var opening sync.WaitGroup
			for range 100 {
				opening.Go(func() {
					response, err := request.open(t.Context(), p.url, "")
					if err != nil {
						t.Error(err)
						return
					}
					t.Cleanup(func() { response.Body.Close() })
				})
			}
			opening.Wait()
			if got := shapes()["1.0/text"].request().outcome(t.Context(), p.url, "another user"); got != answered {
				t.Errorf("another user's large request got %q", got)
			}
			dial(t, p.url).say("", "hello", a2a.TaskStateCompleted)
			p.wantPeakBelow(512 * megabyte)
		})
	}
}
