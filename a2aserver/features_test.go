//go:build unix

package a2aserver_test

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

const callersTrace = "0af7651916cd43dd8448eb211c80319c"

// A platform is a token service and an OTLP collector.
type platform struct {
	mu sync.Mutex
	// spans has a line for each span of the caller's trace that has come since the last take.
	spans, exported string
}

func (p *platform) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v1/traces" {
		fmt.Fprintf(w, `{"token_endpoint":"http://%s/token","access_token":"hush-exchanged"}`, r.Host)
		return
	}
	body, request := rig.Value(io.ReadAll(r.Body)), &collector.ExportTraceServiceRequest{}
	rig.Check(proto.Unmarshal(body, request))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exported += string(body)
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				if hex.EncodeToString(span.GetTraceId()) == callersTrace {
					p.spans += span.GetName() + "\n"
				}
			}
		}
	}
}

func (p *platform) take() (spans, exported string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	spans, p.spans = p.spans, ""
	return spans, p.exported
}

func TestSkillsMemoryIdentityAndTelemetryThroughTheBinary(t *testing.T) {
	t.Parallel()
	c, services, skill := newCluster(t, nil), &platform{}, t.TempDir()
	c.model = scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		reply, err := obey(ctx, r)
		for i := range reply.Calls { // recalled memories follow the prompt
			reply.Calls[i].Arguments, _, _ = strings.Cut(reply.Calls[i].Arguments, "\n")
		}
		return reply, err
	})
	server := httptest.NewServer(services)
	t.Cleanup(server.Close)
	rig.Check(os.WriteFile(filepath.Join(skill, "SKILL.md"), []byte("---\ndescription: Finds pods.\n---\nLook at the events."), 0o600))
	c.tools.Add(testmcp.Tool{Name: "whoami", Result: func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		said := fmt.Sprint(r.Extra.Header["Authorization"], r.Extra.Header["X-Api-Key"], r.Extra.Header["X-Fixed-Key"], r.Extra.Header["Traceparent"])
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil
	}})
	config := fmt.Sprintf(`{%[1]s,"session_db_url":"sqlite+aiosqlite:///%[3]s/sessions.db",
		"sub_agents":[{"name":"helper","description":"Helps.",%[1]s}],
		"agent_plugins":{"skills":[{"name":"triage","source":{"directory":%[4]q}}]},
		"memory":{"embedding":{"provider":"openai","model":"words","base_url":%[2]q}}}`,
		fmt.Sprintf(`"model":{"type":"openai","model":"scripted","base_url":%q},"instruction":"Obey.",
			"http_tools":[{"params":{"url":%q,"headers":{"X-Fixed-Key":"hush-fixed"}},"allowed_headers":["x-api-key"]}]`, c.model.Serve(t), c.tools.URL),
		c.model.Serve(t), c.dir, skill)
	boot := func() *rig.Process {
		return c.execWith("KAGENT_CONFIG_JSON="+config, "KAGENT_NAME=my-agent", "KAGENT_NAMESPACE=team", "KAGENT_API_URL="+c.controller.URL,
			"PATH="+os.Getenv("PATH"), "OPENAI_API_KEY=hush-model", "KAGENT_STS_WELL_KNOWN_URI="+server.URL, "BRIDLE_FLUSH_TIMEOUT=1m", "BRIDLE_MCP_CONNECT_WAIT=1m",
			"OTEL_TRACES_EXPORTER=otlp", "OTEL_METRICS_EXPORTER=none", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL)
	}
	c.User = "ada"
	c.Header = map[string]string{"authorization": "Bearer hush-caller", "x-api-key": "hush-allowed", "traceparent": "00-" + callersTrace + "-b7ad6b7169203331-01"}
	atSettle := make(chan string, 16)
	c.controller.Intercept(func(method string, apply func() error) error {
		if method == "SettleTask" {
			spans, _ := services.take()
			atSettle <- spans
		}
		return apply()
	})
	turn := func(tool, arguments, answer string, spans ...string) {
		t.Helper()
		task := c.say("call " + tool + " " + cmp.Or(arguments, "{}"))
		rig.Equal(t, "state", task.Status.State, a2a.TaskStateCompleted)
		rig.Contains(t, a2awire.Answer(task), answer)
		rig.Contains(t, <-atSettle, append(spans, "POST /lf.a2a.v1.A2AService/SendMessage\n", "a2a.request\n", "invocation\n", "invoke_agent my_agent\n",
			"generate_content scripted\n", "execute_tool "+tool+"\n")...)
	}

	process := boot()
	turn("load_skill", `{"name":"triage"}`, "Look at the events.")
	turn("bash", `{"command":"(tail -n1 skills/triage/SKILL.md; env | grep -c hush) > outputs/notes; true"}`, "succeeded")
	turn("save_memory", `{"content":"Ada runs zebra clusters"}`, "")
	rig.Check(process.Signal(syscall.SIGKILL))
	boot()
	turn("read_file", `{"file_path":"outputs/notes"}`, "Look at the events.0")
	rig.Contains(t, c.model.Requests()[len(c.model.Requests())-1].Prompt(), "Ada runs zebra clusters")
	turn("whoami", "", "[Bearer [redacted]] [[redacted]] [[redacted]] [00-"+callersTrace)
	sent := c.tools.Calls()[0].Header
	rig.Equal(t, "what the server was sent", sent.Get("Authorization")+" "+sent.Get("X-Api-Key"), "Bearer hush-exchanged hush-allowed")
	turn("helper", `{"request":"call whoami {}"}`, callersTrace, "invoke_agent helper\n", "execute_tool whoami\n")

	_, kept := services.take()
	for _, content := range []string{"zebra", "Look at the events", "Obey", "outputs/notes"} {
		if strings.Contains(kept, content) {
			t.Errorf("a span holds %q", content)
		}
	}
	rig.Check(filepath.WalkDir(c.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			kept += string(rig.Value(os.ReadFile(path)))
		}
		return err
	}))
	rig.Contains(t, kept, "[redacted]")
	if _, after, found := strings.Cut(kept, "hush-"); found {
		t.Errorf("a span or a file holds hush-%.12s", after)
	}
}
