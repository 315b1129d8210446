// Package budget bounds the memory that a server's requests hold at once, in all and for each user.
//
// Code that is about to make something large estimates its cost and calls [Hold]. The request's lease travels in its context.
// Code that reads the answer of a model or tool grows the context's [Intake].
package budget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// Free is the cost below which nothing is counted, so that ordinary requests pass however full the budget is.
	Free = 256 << 10
	// patience is how long a hold waits for room. Most holds are brief, so a burst passes without a refusal.
	patience = time.Second
)

var (
	// ErrFull means that all users together hold the whole budget.
	ErrFull = errors.New("the server has no memory to spare for another large request or response")
	// ErrShare means that the user holds all that one user may.
	ErrShare = errors.New("this user's large requests and responses hold all the memory that one user may")
)

// Exceeded reports whether an error is a refusal of Hold's.
func Exceeded(err error) bool { return errors.Is(err, ErrFull) || errors.Is(err, ErrShare) }

// A Budget is an amount of memory, of which one user may hold half.
type Budget struct {
	size func() int

	mu     sync.Mutex
	used   int
	byUser map[string]int
	freed  chan struct{} // closed and replaced whenever there is more room
	ahead  *Intake       // the one that goes on uncounted
}

// New returns a budget of as many bytes as size says at the time.
func New(size func() int) *Budget {
	return &Budget{size: size, byUser: map[string]int{}, freed: make(chan struct{})}
}

// A lease is one request's part of a budget. It is charged for the largest of its holds, since each of them is an
// estimate of the whole request at one stage.
type lease struct {
	budget  *Budget
	user    string
	request context.Context // ends with the handler
	holds   []int           // guarded by budget.mu
}

type leaseKey struct{}

// Attach returns a context with a new lease, which holds nothing yet. Call end once the request's handler has
// returned: a client that leaves before that frees nothing.
func (b *Budget) Attach(ctx context.Context, user string) (_ context.Context, end func()) {
	request, end := context.WithCancel(context.Background())
	return context.WithValue(ctx, leaseKey{}, &lease{budget: b, user: user, request: request}), end
}

// Assign makes the context's lease, if it has one, that of a user. Call it before anything is held.
func Assign(ctx context.Context, user string) {
	if l, ok := ctx.Value(leaseKey{}).(*lease); ok {
		l.user = user
	}
}

// Hold charges the context's lease, if it has one, until release is called, which may be done more than once.
// No cost counts for more than three quarters of a user's share. So whatever the other limits allow is served when
// it comes alone, and its user can still ask how it goes.
func Hold(ctx context.Context, cost int) (release func(), err error) {
	l, ok := ctx.Value(leaseKey{}).(*lease)
	if cost < Free || !ok {
		return func() {}, nil
	}
	size := l.budget.size()
	cost = min(cost, size/8*3)
	timeout := time.After(patience)
	for {
		freed, err := l.add(cost, size)
		if err == nil {
			return sync.OnceFunc(func() { l.remove(cost) }), nil
		}
		select {
		case <-freed:
		case <-timeout:
			return nil, fmt.Errorf("%w; try again shortly", err)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Keep is Hold until the request ends.
func Keep(ctx context.Context, cost int) error {
	l, ok := ctx.Value(leaseKey{}).(*lease)
	if cost < Free || !ok {
		return nil
	}
	release, err := Hold(ctx, cost)
	if err == nil {
		context.AfterFunc(l.request, release)
	}
	return err
}

// A Meter is a hold on something that grows. Its zero value holds nothing.
type Meter struct {
	held    int
	release func()
}

// GrowTo holds at least cost. It asks for a quarter more, so that it seldom has to ask.
func (m *Meter) GrowTo(ctx context.Context, cost int) error {
	if cost <= m.held || cost < Free {
		return nil
	}
	cost += cost / 4
	release, err := Hold(ctx, cost)
	if err != nil {
		return err
	}
	m.Release()
	m.held, m.release = cost, release
	return nil
}

// Release gives back what the meter holds.
func (m *Meter) Release() {
	if m.release != nil {
		m.release()
	}
	*m = Meter{}
}

func (l *lease) charge() (largest int) {
	for _, cost := range l.holds {
		largest = max(largest, cost)
	}
	return largest
}

// add makes a hold, or says why not and when to try again.
func (l *lease) add(cost, size int) (freed <-chan struct{}, err error) {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.take(l.user, cost-l.charge(), size); err != nil {
		return b.freed, err
	}
	l.holds = append(l.holds, cost)
	return nil, nil
}

func (l *lease) remove(cost int) {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	before, at := l.charge(), slices.Index(l.holds, cost)
	l.holds = slices.Delete(l.holds, at, at+1)
	b.giveBack(l.user, before-l.charge())
}

// take, giveBack and wake need the mutex.
func (b *Budget) take(user string, more, size int) error {
	switch {
	case more <= 0:
	case b.byUser[user]+more > size/2:
		return ErrShare
	case b.used+more > size:
		return ErrFull
	default:
		b.used += more
		b.byUser[user] += more
	}
	return nil
}

func (b *Budget) giveBack(user string, less int) {
	if less == 0 {
		return
	}
	b.used -= less
	b.byUser[user] -= less
	if b.byUser[user] == 0 {
		delete(b.byUser, user)
	}
	b.wake()
}

func (b *Budget) wake() {
	close(b.freed)
	b.freed = make(chan struct{})
}
