package playground

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// maxCallChanges is how many calls show how they differ.
const maxCallChanges = 20

// A comparison says how a fork's turn differs from the original's.
type comparison struct {
	// Inputs is what the two were given: the revision, and what lies outside it, such as skills.
	Inputs []change `json:"inputs"`
	// Path, Answer and Calls are empty until both have ended.
	Path   string   `json:"path"`
	Answer string   `json:"answer"`
	Calls  []change `json:"calls"`
}

// A side is one of two compared turns, with its results whole.
type side struct {
	*transcript.Turn
	session *runtime.Session
	given   map[string]string // by title
	calls   []comparedCall
}

type comparedCall struct {
	depth           int
	name, arguments string
	result          transcript.Result
}

func (s *Server) comparison(r *http.Request) (*comparison, error) {
	n, err := number(r, "turn", 0)
	if err != nil {
		return nil, err
	}
	fork := s.session(r)
	original := fork.Ref()
	original.ID = r.URL.Query().Get("original")
	before, beforeErr := s.side(r.Context(), s.rt.Session(original), n)
	after, afterErr := s.side(r.Context(), fork, n)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	offered, err := offerChanges(r.Context(), before, after)
	if err != nil {
		return nil, err
	}
	c := &comparison{Inputs: slices.Concat(changesOf(before.given, after.given), changesOfShared(before.skills(), after.skills()), offered)}
	if before.State().Final() && after.State().Final() {
		c.Path, c.Calls = comparePaths(before.calls, after.calls)
		c.Answer = compareEnds(before.Turn, after.Turn)
	}
	return c, nil
}

func (s *Server) side(ctx context.Context, session *runtime.Session, number int) (*side, error) {
	turn, digest, started := &transcript.Turn{}, "", 0
	for entry, err := range session.Transcript(ctx) {
		if err != nil {
			return nil, err
		}
		if entry.Started != nil {
			started++
		}
		if started < number || entry.Started != nil && started == number {
			digest = cmp.Or(entry.Revision(), digest)
		}
		if started == number && number > 0 {
			turn.Entries = append(turn.Entries, entry)
		}
		if started >= number && entry.Ended != nil {
			break
		}
	}
	if len(turn.Entries) == 0 {
		return nil, fmt.Errorf("turn %d of session %.100q: %w", number, session.Ref().ID, runtime.ErrNotFound)
	}
	rev, err := s.rt.Revision(ctx, digest)
	if err != nil {
		return nil, err
	}
	given := texts(rev.Config, "")
	given["The requests differ"] = transcript.Join(turn.Started().Parts)
	return &side{turn, session, given, callsOf(turn.Tree(), 0)}, nil
}

func callsOf(steps []*transcript.Step, depth int) (calls []comparedCall) {
	for _, step := range steps {
		for _, node := range step.Calls {
			arguments := jsontext.Value(node.Call.Arguments)
			if object, ok := node.Call.Object(); ok {
				arguments = jsontext.Value(object)
				_ = arguments.Compact(jsontext.ReorderRawObjects(true)) // what it refuses stays as it is
			}
			call := comparedCall{depth, node.Call.Name, indent(string(arguments)), *cmp.Or(node.Result, &transcript.Result{})}
			calls = append(append(calls, call), callsOf(node.Steps, depth+1)...)
		}
	}
	return calls
}

// skills returns what the turn read of skills, by title. A local skill can change while the revision does not.
func (s *side) skills() map[string]string {
	read := map[string]string{}
	for _, call := range s.calls {
		if strings.HasPrefix(call.name, toolbridge.LoadSkillTool) && call.result.Status == transcript.StatusOK {
			argument := func(name string) string { return gjson.Get(call.arguments, name).Str }
			read["Edited: skill "+path.Join(argument("name"), argument("skill_name"), argument("resource_path"))] = transcript.Join(call.result.Parts)
		}
	}
	return read
}

// offerChanges compares the tools that each agent was first offered, which hold the skills' descriptions too,
// and what their servers added to its prompt.
func offerChanges(ctx context.Context, before, after *side) ([]change, error) {
	was, now := map[string]string{}, map[string]string{}
	later := firstReplies(after.Turn)
	for agent, first := range firstReplies(before.Turn) {
		other := later[agent]
		if other == nil || first.Reply.Offer == other.Reply.Offer && first.Reply.Instructions == other.Reply.Instructions {
			continue
		}
		if err := errors.Join(before.addOffer(ctx, was, agent, first), after.addOffer(ctx, now, agent, other)); err != nil {
			return nil, err
		}
	}
	return changesOf(was, now), nil
}

// firstReplies returns the first reply that each agent's model gave, by the agent's path.
func firstReplies(turn *transcript.Turn) map[string]*transcript.Entry {
	first, owners := map[string]*transcript.Entry{}, map[string]string{}
	for _, entry := range turn.Entries {
		if entry.Delegated != nil {
			owners[entry.Scope] = entry.Delegated.Agent
		}
		if agent := cmp.Or(entry.Agent, owners[entry.Scope]); entry.Reply != nil && entry.Reply.Relayed == "" {
			first[agent] = cmp.Or(first[agent], entry)
		}
	}
	return first
}

// addOffer puts what an agent was offered for a reply among some texts.
func (s *side) addOffer(ctx context.Context, texts map[string]string, agent string, reply *transcript.Entry) error {
	request, _, err := s.session.Request(ctx, reply.Index)
	if err != nil {
		return err
	}
	if reply.Reply.Instructions != "" {
		texts["Changed: what MCP servers tell "+agentName(agent)] = strings.TrimSpace(strings.TrimPrefix(request.System, s.given[promptTitle(agent)]))
	}
	var tools []string
	for _, spec := range cmp.Or(request.Tools, &model.Tools{}).Specs {
		tools = append(tools, spec.Name+": "+spec.Description+"\n  "+string(spec.Schema))
	}
	texts["Changed: tools and skills offered to "+agentName(agent)] = strings.Join(tools, "\n")
	return nil
}

// changesOfShared is changesOf for the titles that both have.
func changesOfShared(before, after map[string]string) []change {
	return slices.DeleteFunc(changesOf(before, after), func(c change) bool { return before[c.Title] == "" || after[c.Title] == "" })
}

// comparePaths says "Same path" only if the same calls had the same arguments and the same results.
func comparePaths(before, after []comparedCall) (verdict string, changes []change) {
	if !slices.EqualFunc(before, after, func(a, b comparedCall) bool { return a.depth == b.depth && a.name == b.name }) {
		return "Different path", nil
	}
	var aspects []string
	for i, a := range before {
		b := after[i]
		note := func(aspect, was, now string) {
			if !slices.Contains(aspects, aspect) {
				aspects = append(aspects, aspect)
			}
			if len(changes) < maxCallChanges {
				changes = append(changes, change{fmt.Sprintf("Call %d, %s: the %s differ", i+1, a.name, aspect), diffLines(was, now)})
			}
		}
		if a.arguments != b.arguments {
			note("arguments", a.arguments, b.arguments)
		}
		was, now := transcript.Join(a.result.Parts), transcript.Join(b.result.Parts)
		if a.result.Status != b.result.Status {
			note("outcomes", fmt.Sprint(a.result.Status, ": ", was), fmt.Sprint(b.result.Status, ": ", now))
		} else if !reflect.DeepEqual(a.result.Parts, b.result.Parts) {
			note("results", indent(was), indent(now))
		}
	}
	if len(aspects) > 0 {
		return "Same tools, other " + strings.Join(aspects, " and "), changes
	}
	if slices.ContainsFunc(after, func(call comparedCall) bool { return call.result.Status != transcript.StatusOK }) {
		return "Same path, with a call that failed or was rejected in both", nil
	}
	return "Same path", nil
}

func compareEnds(before, after *transcript.Turn) string {
	words := map[transcript.State]string{transcript.Completed: "answered", transcript.Failed: "failed", transcript.Canceled: "was stopped"}
	switch a, b := before.Ended(), after.Ended(); {
	case a.State != b.State:
		return fmt.Sprintf("The original %s, and the rerun %s", words[a.State], words[b.State])
	case a.State == transcript.Canceled:
		return "Both were stopped"
	case a.State == transcript.Failed && (a.Reason != b.Reason || a.Message != b.Message):
		return "Both failed, with different errors"
	case a.State == transcript.Failed:
		return "Both failed, with the same error"
	case before.Answer() != after.Answer():
		return "Different answer"
	}
	return "Same answer"
}

// An origin is the turn that a fork shares with its original: its first own one. Turn is 0 if there is none.
type origin struct {
	Original string `json:"original"`
	Turn     int    `json:"turn"`
}

func (s *Server) origin(r *http.Request) (*origin, error) {
	fork := s.session(r)
	info, err := fork.Info(r.Context())
	if err != nil || info.ForkedFrom == "" {
		return &origin{}, err
	}
	original, err := s.rt.Session(runtime.Ref{Agent: info.Agent, ID: info.ForkedFrom, User: info.User}).Info(r.Context())
	if errors.Is(err, runtime.ErrNotFound) {
		return &origin{}, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := fork.Abridged(r.Context(), transcript.AbridgedBytes)
	// Copied turns keep their times.
	own := slices.IndexFunc(transcript.Turns(entries), func(turn *transcript.Turn) bool { return !turn.Entries[0].Time.Before(info.Created) })
	if own >= original.Turns {
		own = -1
	}
	return &origin{info.ForkedFrom, own + 1}, err
}
