package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/runtime/revision"
)

// A relay is the floor: it makes a turn's HTTP exchanges and syncs, and nothing else. It knows the script, so it
// decodes no reply, and its log of a session is the very bytes that it sends to the model.
type relay struct {
	client           *http.Client
	modelURL, mcpURL string
	dataDir          string
	requestHead      []byte
	mcpHeader        func() (http.Header, error) // opens the MCP session on first use
	requests         sync.Map                    // session id to the *bytes.Buffer of its model request so far
}

// serveFloor runs a relay as a contender, so that it is started, timed and verified like any other.
func serveFloor(configJSON string) error {
	var config revision.Agent
	if err := json.Unmarshal([]byte(configJSON), &config); err != nil {
		return err
	}
	r := newRelay(&config, &http.Transport{MaxIdleConnsPerHost: 2 * crowdSessions})
	return (&http.Server{Addr: address, Handler: r, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}

func newRelay(config *revision.Agent, via http.RoundTripper) *relay {
	tools := make([]string, usualTools)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`,
			toolName(i), toolDescription, toolSchema)
	}
	r := &relay{
		client:   &http.Client{Transport: via},
		modelURL: config.Model.BaseURL + "/chat/completions",
		mcpURL:   config.HTTPTools[0].Params.URL,
		dataDir:  filepath.Dir(strings.TrimPrefix(config.SessionDBURL, sessionURLPrefix)),
		requestHead: fmt.Appendf(nil, `{"model":"instant","stream":true,"tools":[%s],"messages":[{"role":"system","content":%q}`,
			strings.Join(tools, ","), config.Instruction),
	}
	r.mcpHeader = sync.OnceValues(r.openMCP)
	return r
}

func (r *relay) openMCP() (http.Header, error) {
	header := http.Header{"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-06-18"}}
	for _, message := range []string{
		`{"jsonrpc":"2.0","id":"open","method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},` +
			`"clientInfo":{"name":"floor","version":"v1"}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		`{"jsonrpc":"2.0","id":"list","method":"tools/list"}`,
	} {
		reply, err := post(context.Background(), r.client, r.mcpURL, header, strings.NewReader(message), io.Discard)
		if err != nil {
			return nil, err
		}
		if id := reply.Get("Mcp-Session-Id"); id != "" {
			header.Set("Mcp-Session-Id", id)
		}
	}
	return header, nil
}

func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var call struct {
		Params struct {
			Message struct {
				ContextID string `json:"contextId"`
			} `json:"message"`
		} `json:"params"`
	}
	body, err := io.ReadAll(req.Body)
	s, ok := lastQuestion(body)
	if err != nil || !ok || json.Unmarshal(body, &call) != nil {
		http.Error(w, "not a question of the benchmark", http.StatusBadRequest)
		return
	}
	if err := r.turn(req.Context(), call.Params.Message.ContextID, s); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":"1","result":{"task":{"id":"task-%d","contextId":%q,`+
		`"status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"answer","parts":[{"text":%q}]}]}}}`+"\n\n",
		s.id, call.Params.Message.ContextID, s.answer())
}

// turn syncs twice, the least that durability allows: before the tool runs, and before the answer is acknowledged.
func (r *relay) turn(ctx context.Context, session string, s script) error {
	header, err := r.mcpHeader()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(r.dataDir, filepath.Base(session)), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	request, err := r.load(session, log)
	if err != nil {
		return err
	}
	// step adds a message, calls the model, adds its reply and commits both.
	step := func(message, reply string) error {
		committed := request.Len()
		request.WriteString(message + "]}")
		if _, err := post(ctx, r.client, r.modelURL, nil, bytes.NewReader(request.Bytes()), io.Discard); err != nil {
			return err
		}
		request.Truncate(committed + len(message))
		request.WriteString(reply)
		_, err := log.Write(request.Bytes()[committed:])
		return errors.Join(err, log.Sync())
	}
	call := s.call(0)
	if err := step(`,{"role":"user","content":"`+s.question()+`"}`, `,{"role":"assistant","tool_calls":[`+chatCall(call)+`]}`); err != nil {
		return err
	}
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, s.id, call.Name, call.Arguments)
	if _, err := post(ctx, r.client, r.mcpURL, header, strings.NewReader(message), io.Discard); err != nil {
		return err
	}
	return step(fmt.Sprintf(`,{"role":"tool","tool_call_id":%q,"content":"%s"}`, call.ID, s.result()),
		`,{"role":"assistant","content":"`+s.answer()+`"}`)
}

func (r *relay) load(session string, log *os.File) (*bytes.Buffer, error) {
	if known, ok := r.requests.Load(session); ok {
		return known.(*bytes.Buffer), nil
	}
	info, err := log.Stat()
	if err != nil {
		return nil, err
	}
	request := bytes.NewBuffer(make([]byte, 0, len(r.requestHead)+int(info.Size())+4*resultBytes))
	request.Write(r.requestHead)
	r.requests.Store(session, request)
	if info.Size() == 0 {
		return request, syncPath(r.dataDir) // the new file's name must last too
	}
	_, err = request.ReadFrom(log)
	return request, err
}
