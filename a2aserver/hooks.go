package a2aserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/inbox"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// hooksPath is where programs post to each agent, as hooksPath + "namespace/name".
const hooksPath = "/hooks/"

// A post is a body that a hook has taken.
type post struct {
	text, digest string
	// topic picks the session.
	topic string
	cost  int
}

func (s *Server) serveHook(w http.ResponseWriter, r *http.Request) {
	agent, err := s.agentAt(r)
	if s.opts.Kagent != nil {
		err = errors.New("under kagent's controller every message must come through it, so there are no hooks")
	} else if err != nil && s.isBroken(r) {
		refusePost(w, http.StatusServiceUnavailable, "the agent cannot run for now: the server's log says why")
		return
	}
	if err != nil {
		refuse(w, http.StatusNotFound, err.Error())
		return
	}
	body, cost, err := readBody(w, r, s.opts.MaxRequestBytes, checkJSON)
	if err != nil {
		status, message := s.refusal(err)
		refusePost(w, status, message)
		return
	}
	if bytes.IndexByte(body, 0) >= 0 {
		refusePost(w, http.StatusUnsupportedMediaType, "the body must be JSON or text, and not compressed")
		return
	}
	p := readPost(body, cost)
	if err := checkExpansion(a2awire.EncodedLen(transcript.Text(p.text)), s.opts.MaxRequestBytes); err != nil {
		status, message := s.refusal(err)
		refusePost(w, status, message)
		return
	}
	c := &a2atask.Call{Agent: agent, Caller: Caller(r.Header), Encoding: a2awire.JSON, Version: a2a.Version}
	ctx := c.Trace(r.Context(), s.tracer, r.Pattern, "Hook")
	task, err := s.takePost(ctx, c, p)
	c.End(task, err)
	if err != nil {
		refusePost(w, statusOfPost(err), s.explainPost(err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	_ = json.NewEncoder(w).Encode(task) // fails only when the client has left
}

// isBroken reports whether a request names an agent that its caller may use, and that may soon be served.
func (s *Server) isBroken(r *http.Request) bool {
	id := r.PathValue("namespace") + "/" + r.PathValue("name")
	return s.opts.Broken != nil && access.From(r.Context()).MayUse(id) && s.opts.Broken(id)
}

func readPost(body []byte, cost int) post {
	text := strings.ToValidUTF8(strings.TrimPrefix(string(body), "\uFEFF"), "\uFFFD")
	p := post{text: text, digest: fmt.Sprintf("%.16x", sha256.Sum256(body)), cost: cost}
	p.topic = "body " + p.digest
	if key := gjson.Get(text, "groupKey").Str; key != "" && gjson.Valid(text) {
		p.topic = "group " + key
	}
	return p
}

// refusePost answers 503 to all that may pass: Alertmanager sends again after a 5xx, and not after a 429.
func refusePost(w http.ResponseWriter, status int, message string) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "5")
	}
	refuse(w, status, message)
}

func statusOfPost(err error) int {
	if errors.Is(err, runtime.ErrInvalid) {
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func (s *Server) explainPost(err error) string {
	if errors.Is(err, inbox.ErrFull) {
		return err.Error()
	}
	return s.work.Explain(err).Error()
}

// takePost stores a post in its session, or in its inbox while that has an open turn, and returns its task.
func (s *Server) takePost(ctx context.Context, c *a2atask.Call, p post) (*a2a.Task, error) {
	session := s.rt.Session(runtime.Ref{Agent: c.Agent.ID(), ID: runtime.TopicID(c.Caller.User, p.topic), User: c.Caller.User})
	newTask := session.NewTaskID()
	box := inbox.Of(s.rt.Store(), newTask)
	held, err := box.Read(ctx)
	if err != nil {
		return nil, err
	}
	if held.Holding(p.digest) == nil {
		release, err := budget.Hold(ctx, p.cost) // the turn keeps the message
		if err != nil {
			return nil, err
		}
		in := runtime.Input{Parts: transcript.Text(p.text), Post: &runtime.Post{Digests: []string{p.digest}, TaskID: newTask, Behind: len(held) > 0}}
		taskID, err := s.startPost(ctx, session, c.Agent, in, release)
		if err == nil {
			return s.outline(ctx, c, session, taskID)
		}
		if !errors.Is(err, runtime.ErrOccupied) {
			return nil, err
		}
	}
	batch, err := box.Hold(ctx, newTask, runtime.AccountOf(ctx), p.digest, s.rt.RedactMessage(ctx, c.Agent, p.text))
	if err != nil {
		return nil, err
	}
	name := heldGroup(c) + batch.TaskID
	defer s.held.Add(name)
	return heldTask(session.Ref().ID, batch), s.held.Mark(ctx, name)
}

// outline returns a task without its history, which would only echo the post.
func (s *Server) outline(ctx context.Context, c *a2atask.Call, session *runtime.Session, taskID string) (*a2a.Task, error) {
	tasks := a2atask.Transcript{Layout: a2atask.NewAnswerLayout}
	task, err := tasks.Get(ctx, c, named(session), a2a.TaskID(taskID))
	if err != nil {
		return nil, err
	}
	task.History = nil
	return task, nil
}

// startPost returns a post's task once that is stored. The turn goes on by itself, and then calls done.
// It forwards none of the request's headers, since the sender would not come back to supply them after a takeover.
func (s *Server) startPost(ctx context.Context, session *runtime.Session, agent *revision.Revision, in runtime.Input, done func()) (taskID string, err error) {
	gone, stored := make(chan struct{}), make(chan *transcript.Entry, 1)
	defer close(gone) // nor is a resent turn followed any further
	// A topic's session has no end, so it would otherwise never get its agent's edits.
	in.Gone, in.NoAsk, in.Repin = gone, true, true
	var refusal error
	finished := s.work.Go(func() {
		defer done()
		for event, err := range session.Turn(context.WithoutCancel(ctx), agent, in) {
			refusal = err
			if event.Entry != nil && event.Entry.Started != nil {
				stored <- event.Entry
			}
		}
	})
	select {
	case first := <-stored:
		return first.Started.TaskID, nil
	case <-ctx.Done():
		return "", ctx.Err()
	case <-finished:
	}
	if len(stored) > 0 {
		return (<-stored).Started.TaskID, nil
	}
	return "", cmp.Or(refusal, errors.New("the turn did not start"))
}
