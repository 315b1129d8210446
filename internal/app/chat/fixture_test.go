package chat

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// obey does what a message's first line says, whatever it has been told of earlier calls.
func obey(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
	line, _, _ := strings.Cut(request.Prompt(), "\n")
	verb, rest, _ := strings.Cut(line, " ")
	reply := scripted.Say("you said " + line)
	switch results := request.Results(); {
	case request.Output != nil:
		reply = scripted.Say(`{"pods":7}`)
	case len(results) > 0:
		reply = scripted.Say(string(results[0].Status) + " " + transcript.Join(results[0].Parts))
	case verb == "read", verb == "wipe", verb == "ask_user", verb == "helper":
		reply = scripted.Call(verb, rest)
		reply.Text = "One moment."
	case verb == "fail":
		return nil, &model.ProviderError{Status: http.StatusUnauthorized, Message: "no such key"}
	case verb == "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	case verb == "###":
		reply = scripted.Say(request.Prompt())
	}
	reply.Usage = transcript.Usage{Input: 100, CachedInput: 60, Output: 10, Reasoning: 2}
	return reply, nil
}

// A world is a server of the agents team-a/ops and team-b/ops, whose tool "wipe" needs approval. A token is its user's name.
type world struct {
	*testing.T
	url   string
	rt    *runtime.Runtime
	agent *revision.Revision
	model *scripted.Model
	tools *testmcp.Server
	store *watchedStore
	// revoke ends the grant of the token "leaver".
	revoke context.CancelFunc
}

type watchedStore struct {
	snapshot.Store
	reads atomic.Int64
	pause atomic.Pointer[pause]
}

// A pause holds up the next operation that starts with after, such as "read chats/", while meanwhile runs.
type pause struct {
	after     string
	meanwhile func()
}

func (s *watchedStore) done(operation string) {
	p := s.pause.Load()
	if p != nil && strings.HasPrefix(operation, p.after) && s.pause.CompareAndSwap(p, nil) {
		p.meanwhile()
	}
}

func (s *watchedStore) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	defer s.done("read " + key)
	s.reads.Add(1)
	return s.Store.Read(ctx, key, after)
}

func (s *watchedStore) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	defer s.done("append " + key)
	return s.Store.Append(ctx, key, after, records)
}

func newWorld(t *testing.T, configure ...func(*revision.Agent)) *world {
	t.Parallel()
	w := &world{T: t, model: scripted.New(obey), tools: testmcp.Serve(t, nil, testmcp.Echo("read"), testmcp.Echo("wipe"))}
	config := &revision.Agent{
		Model: &revision.Model{Type: revision.OpenAI, Model: "m"}, Instruction: "You operate.", Stream: true,
		HTTPTools: []revision.MCPServer{{Params: revision.MCPParams{URL: w.tools.URL}, Approval: revision.Approval{Tools: []string{"wipe"}}}},
	}
	for _, change := range configure {
		change(config)
	}
	w.agent = rig.Value(revision.New("team-a", "ops", config, nil))
	all := []*revision.Revision{w.agent, rig.Value(revision.New("team-b", "ops", config, nil))}
	agents, store := func() []*revision.Revision { return all }, &watchedStore{Store: snapshot.Memory()}
	lifetime, revoke := context.WithCancel(context.Background())
	w.store, w.revoke = store, revoke
	w.rt = runtime.New(store, &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return w.model, nil }})
	t.Cleanup(w.rt.Close)
	users := func(_ context.Context, token string) (a2aserver.Grant, error) {
		id := access.Identity{User: token, Agents: []string{"team-a/*"}}
		if token == "webui" {
			id.Roles = []string{access.Proxy}
		}
		if token == "leaver" {
			return a2aserver.Grant{Identity: id, Lifetime: lifetime}, nil
		}
		return a2aserver.Grant{Identity: id}, nil
	}
	server := rig.Value(a2aserver.New(w.rt, agents, &a2aserver.Options{Guard: a2aserver.Guard{Users: users}, MaxRequestBytes: 1 << 20, MemoryBudget: 16 << 20}))
	for pattern, handler := range (&API{Runtime: w.rt, Agents: agents, Logger: slog.Default()}).Routes() {
		server.Handle(pattern, handler)
	}
	listening := httptest.NewServer(server)
	t.Cleanup(listening.Close)
	w.url = listening.URL
	return w
}

func (w *world) wantRuns(want int) {
	w.Helper()
	rig.Equal(w, "runs of tools", len(w.tools.Calls()), want)
}

// asked returns the model's latest request.
func (w *world) asked() *scripted.Request {
	requests := w.model.Requests()
	return requests[len(requests)-1]
}

func (w *world) sessions() (infos []runtime.Info) {
	for info, err := range w.rt.Sessions(w.Context(), runtime.Filter{}) {
		rig.Must(w, err)
		infos = append(infos, info)
	}
	return infos
}

// approveElsewhere approves what the only session waits for, as an approver would.
func (w *world) approveElsewhere() {
	session := w.rt.Session(w.sessions()[0].Ref)
	waiting := rig.Value(session.UpTo(w.Context(), runtime.Latest))
	decisions := []transcript.Decision{{ID: waiting.Asked().Requests[0].ID, Approved: true}}
	rig.Value(runtime.Collect(session.Turn(w.Context(), w.agent, runtime.Input{Decisions: decisions, Approver: "carol"})))
}

func (w *world) post(header http.Header, path, body string) (*http.Response, string) {
	request := rig.Value(http.NewRequestWithContext(w.Context(), http.MethodPost, w.url+path, bytes.NewBufferString(body)))
	request.Header = header
	response := rig.Value(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response, string(rig.Value(io.ReadAll(response.Body)))
}

// A client keeps a conversation and sends all of it each time.
type client struct {
	*world
	token    string
	header   http.Header
	stream   bool
	messages []openai.ChatCompletionMessage
	usage    openai.Usage
}

// client takes a user, and then names and values of headers.
func (w *world) client(user string, headers ...string) *client {
	c := &client{world: w, token: user, header: http.Header{}}
	for pair := range slices.Chunk(headers, 2) {
		c.header.Set(pair[0], pair[1])
	}
	return c
}

func (c *client) Do(r *http.Request) (*http.Response, error) {
	for name, values := range c.header {
		r.Header[name] = values
	}
	return http.DefaultClient.Do(r)
}

func (c *client) api() *openai.Client {
	config := openai.DefaultConfig(c.token)
	config.BaseURL, config.HTTPClient = c.url+"/v1", c
	return openai.NewClientWithConfig(config)
}

func (c *client) complete(ctx context.Context, messages ...openai.ChatCompletionMessage) (string, error) {
	request := openai.ChatCompletionRequest{Model: "team-a/ops", Messages: messages}
	if !c.stream {
		response, err := c.api().CreateChatCompletion(ctx, request)
		if err != nil {
			return "", err
		}
		c.usage = response.Usage
		return response.Choices[0].Message.Content, nil
	}
	request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	stream, err := c.api().CreateChatCompletionStream(ctx, request)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	for text := ""; ; {
		chunk, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return text, nil
		case err != nil:
			return text, err
		case chunk.Usage != nil:
			c.usage = *chunk.Usage
		default:
			text += chunk.Choices[0].Delta.Content
		}
	}
}

func from(role, text string) openai.ChatCompletionMessage {
	return openai.ChatCompletionMessage{Role: role, Content: text}
}

func (c *client) send(text string) string {
	c.Helper()
	c.messages = append(slices.Clip(c.messages), from("user", text))
	reply, err := c.complete(c.Context(), c.messages...)
	rig.Must(c, err)
	c.messages = append(c.messages, from("assistant", reply))
	return reply
}

// edit replaces the user's message that lies a number of exchanges back, and drops what follows it.
func (c *client) edit(back int, text string) string {
	c.Helper()
	c.messages = c.messages[:len(c.messages)-2*back]
	return c.send(text)
}

func (c *client) repeat() string {
	c.Helper()
	return c.edit(1, c.messages[len(c.messages)-2].Content)
}

var endsWithApproval = regexp.MustCompile("`(approve [0-9a-f-]+)`$")

// gate asks for a gated call, and returns the words that approve it.
func (c *client) gate() string {
	c.Helper()
	reply := c.send(`wipe {"disk":"a"}`)
	rig.Contains(c, reply, `"tool": "wipe"`, `"disk": "a"`)
	return endsWithApproval.FindStringSubmatch(reply)[1]
}

func lacks(t testing.TB, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if strings.Contains(text, piece) {
			t.Errorf("%q is in:\n%s", piece, text)
		}
	}
}

func bothWays(t *testing.T, test func(w *world, c *client)) {
	for name, stream := range map[string]bool{"whole": false, "streamed": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.client("alice", headerChat, "1")
			c.stream = stream
			test(w, c)
		})
	}
}
