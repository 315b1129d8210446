package a2aserver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// The page sizes that A2A sets.
const (
	defaultPageSize = 50
	maxPageSize     = 100
)

const (
	// maxPageMemory ends a page early if its tasks are large. A2A lets a page be shorter than was asked.
	maxPageMemory = 32 << 20
	// listingMemory is held from the start, since a session's size is known only once it has been read.
	listingMemory = 12 << 20
)

// A rank is a task's place in a listing, which has the latest first. As text it is a page token.
type rank struct {
	updated int64
	id      string
}

func (a rank) compare(b rank) int {
	return cmp.Or(cmp.Compare(b.updated, a.updated), strings.Compare(a.id, b.id))
}

type listedTask struct {
	rank
	session *runtime.Session
	turn    *transcript.Turn
	cost    int
	held    *a2a.Task // in place of the session and the turn
}

// turnCost estimates the memory of a turn and its view. The turn has in whole what the view clips.
func turnCost(turn *transcript.Turn) int {
	cost := a2atask.Cost(turn.Entries)
	for _, e := range turn.Entries {
		var parts []transcript.Part
		switch {
		case e.Started != nil:
			parts = e.Started.Parts
		case e.Decided != nil:
			parts = e.Decided.Parts
		case e.Result != nil:
			parts = e.Result.Parts
			cost += len(e.Result.Structured)
		}
		cost += transcript.Size(parts)
	}
	return cost
}

// A page gathers the tasks that follow a page token. It holds one more than it returns, to know if any are left.
type page struct {
	request *a2a.ListTasksRequest
	user    string // who asks
	size    int
	after   *rank
	tasks   []listedTask
	total   int
	cost    int // of tasks
	// held has the ids of the held tasks, which may begin while the sessions are read.
	held map[string]bool
}

func newPage(request *a2a.ListTasksRequest, user string) (*page, error) {
	p := &page{request: request, user: user, held: map[string]bool{}, size: cmp.Or(request.PageSize, defaultPageSize)}
	if p.size < 1 || p.size > maxPageSize {
		return nil, a2atask.Invalid("pageSize must be between 1 and %d", maxPageSize)
	}
	if request.PageToken != "" {
		digits, id, found := strings.Cut(request.PageToken, ".")
		updated, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || !found {
			return nil, a2atask.Invalid("pageToken is not one that this server gave")
		}
		p.after = &rank{updated, id}
	}
	return p, checkHistoryLength(request.HistoryLength)
}

// skip counts so many tasks that were last updated by a time, if they are too old for the page and that can be
// done without reading them.
func (p *page) skip(tasks int, updated time.Time) bool {
	if since := p.request.StatusTimestampAfter; since != nil {
		return updated.Before(*since)
	}
	if p.request.Status != a2a.TaskStateUnspecified || !p.isFullBefore(updated) {
		return false
	}
	p.total += tasks
	return true
}

func (p *page) selects(state a2a.TaskState, updated time.Time) bool {
	status, since := p.request.Status, p.request.StatusTimestampAfter
	return (status == a2a.TaskStateUnspecified || status == state) && (since == nil || !updated.Before(*since))
}

func (p *page) addHeld(task *a2a.Task) {
	if updated := *task.Status.Timestamp; p.selects(task.Status.State, updated) {
		p.held[string(task.ID)] = true
		p.insert(listedTask{rank: rank{updated.UnixNano(), string(task.ID)}, held: task})
	}
}

func (p *page) add(session *runtime.Session, turn *transcript.Turn) {
	if !p.selects(a2atask.State(turn.State()), turn.Updated()) || p.held[turn.Started().TaskID] {
		return
	}
	if session.Ref().User != p.user && !turn.Asked().NeedsApproval() {
		return
	}
	p.insert(listedTask{rank: rank{turn.Updated().UnixNano(), turn.Started().TaskID}, session: session, turn: turn, cost: turnCost(turn)})
}

func (p *page) insert(task listedTask) {
	p.total++
	if p.after != nil && task.compare(*p.after) <= 0 {
		return
	}
	at, _ := slices.BinarySearchFunc(p.tasks, task.rank, listedTask.compare)
	p.tasks = slices.Insert(p.tasks, at, task)
	p.cost = 0
	for i := 0; i < min(len(p.tasks), p.size+1); i++ {
		p.cost += p.tasks[i].cost
		if p.cost > maxPageMemory {
			p.size = min(p.size, max(i, 1))
		}
	}
	p.tasks = slices.Delete(p.tasks, min(len(p.tasks), p.size+1), len(p.tasks))
}

// addSession decodes a session's turns, the latest first, until the rest can be skipped.
func (p *page) addSession(ctx context.Context, rt *runtime.Runtime, listed runtime.Listed) error {
	for left, updated := listed.Turns, listed.Updated; left > 0 && !p.skip(left, updated); left-- {
		session := rt.Session(listed.Ref)
		turn, err := listed.Turn(left - 1)
		if err == nil && turn.State() == transcript.Working { // its process may have died
			turn, err = session.Task(ctx, turn.Started().TaskID)
		}
		if errors.Is(err, runtime.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		p.add(session, turn)
		updated = turn.Updated()
	}
	return nil
}

// skipSession counts the tasks of a session and reports true, if the catalog is sure that none is on the page.
func (p *page) skipSession(session runtime.Summary) bool {
	tasks, known := p.count(session)
	earlier := p.after != nil && session.First.UnixNano() > p.after.updated
	if known && (tasks == 0 || earlier || p.isFullBefore(session.Updated)) {
		p.total += tasks
		return true
	}
	return false
}

// count returns how many of a session's tasks the request selects, if that is known without reading it.
func (p *page) count(session runtime.Summary) (tasks int, known bool) {
	if since := p.request.StatusTimestampAfter; !session.Exact || since != nil && session.First.Before(*since) {
		return 0, false
	}
	if p.request.Status == a2a.TaskStateUnspecified {
		return session.Turns, true
	}
	state, stored := p.state()
	if !stored {
		return 0, true
	}
	return session.Ended(state)
}

// state returns the state of the turns that the request selects by status, and false if no turn can have that.
func (p *page) state() (transcript.State, bool) {
	for _, state := range []transcript.State{transcript.Working, transcript.Waiting, transcript.Completed, transcript.Failed, transcript.Canceled} {
		if p.request.Status == a2atask.State(state) {
			return state, true
		}
	}
	return "", false
}

// isFullBefore reports whether the page has no room for a task of some time, or an older one.
func (p *page) isFullBefore(updated time.Time) bool {
	return len(p.tasks) > p.size && updated.UnixNano() < p.tasks[p.size].updated
}

// nextBatch takes the sessions to read next: as many as would fill the page, and those that may have changed.
func (p *page) nextBatch(sessions []runtime.Summary) (batch, rest []runtime.Summary) {
	for exact := 0; len(sessions) > 0 && exact <= p.size; sessions = sessions[1:] {
		if p.skipSession(sessions[0]) {
			continue
		}
		batch = append(batch, sessions[0])
		if sessions[0].Exact {
			exact++
		}
	}
	return batch, sessions
}

// narrow adds to a filter what the request asks of tasks. Only a session's last turn can be open.
func (p *page) narrow(filter runtime.Filter) runtime.Filter {
	if state, _ := p.state(); !state.Final() {
		filter.State = state
	}
	if since := p.request.StatusTimestampAfter; since != nil {
		filter.Since = *since
	}
	return filter
}

// fill reads the sessions that the page needs, and counts the tasks of the others.
func (s *standalone) fill(ctx context.Context, p *page, filter runtime.Filter, meter *budget.Meter) error {
	sessions, err := s.rt.Summaries(ctx, filter)
	if err != nil {
		return err
	}
	for len(sessions) > 0 {
		var batch []runtime.Summary
		batch, sessions = p.nextBatch(sessions)
		for listed, err := range s.rt.Read(ctx, filter, batch) {
			if err == nil {
				err = p.addSession(ctx, s.rt, listed)
			}
			if runtime.IsDamage(err) {
				s.tasks.Group.Logger.Warn("a damaged session is left out of a listing", "error", err)
				continue
			}
			if err == nil {
				err = meter.GrowTo(ctx, p.cost)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *standalone) List(ctx context.Context, c *a2atask.Call, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	filter := runtime.Filter{Agent: c.Agent.ID(), ID: request.ContextID, User: &c.Caller.User}
	if request.Status == a2a.TaskStateInputRequired && s.isApprover(ctx, c) {
		filter.User = nil
	}
	return s.list(ctx, c, request, filter)
}

// list returns a page of the tasks in the sessions that pass a filter.
func (s *standalone) list(ctx context.Context, c *a2atask.Call, request *a2a.ListTasksRequest, filter runtime.Filter) (*a2a.ListTasksResponse, error) {
	p, err := newPage(request, c.Caller.User)
	if err != nil {
		return nil, err
	}
	var meter budget.Meter
	defer meter.Release()
	if err := budget.Keep(ctx, listingMemory); err != nil {
		return nil, err
	}
	held, err := s.heldTasks(ctx, c, request)
	if err != nil {
		return nil, err
	}
	for _, task := range held {
		p.addHeld(task)
	}
	if err := s.fill(ctx, p, p.narrow(filter), &meter); err != nil {
		return nil, err
	}
	if err := budget.Keep(ctx, p.cost); err != nil {
		return nil, err
	}
	response := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, TotalSize: p.total, PageSize: p.size}
	if len(p.tasks) > p.size {
		p.tasks = p.tasks[:p.size]
		last := p.tasks[p.size-1]
		response.NextPageToken = strconv.FormatInt(last.updated, 10) + "." + last.id
	}
	for _, listed := range p.tasks {
		if listed.held != nil {
			response.Tasks = append(response.Tasks, listed.held)
			continue
		}
		ref := listed.session.Ref()
		if ref.User != p.user {
			response.Tasks = append(response.Tasks, s.tasks.Outline(c, ref, listed.turn).Snapshot())
			continue
		}
		task := withHistory(s.tasks.View(c, ref.ID, listed.turn.Entries).Snapshot(), request.HistoryLength)
		if request.Status == a2a.TaskStateInputRequired {
			a2atask.DescribeWait(task, c, ref, listed.turn)
		}
		if !request.IncludeArtifacts {
			task.Artifacts = nil
		}
		response.Tasks = append(response.Tasks, task)
	}
	return response, nil
}
