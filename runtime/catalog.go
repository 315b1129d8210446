package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/internal/catalog"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// rowsInterval is how often a process adds the rows of the sessions that it has changed.
	rowsInterval = 10 * time.Second
	// refreshInterval is how often some process compares the catalog with the store. That finds what has no mark.
	refreshInterval = 10 * time.Minute
	// refreshPause is the least time between a process's refreshes, however many listings ask for one.
	refreshPause = time.Minute
)

// KeepCatalog builds the catalog that makes listings quick, and keeps it up to date, until ctx ends. A process that
// runs for long calls it once; any number may share a store. Without any, listings are right, and read more.
func (r *Runtime) KeepCatalog(ctx context.Context) {
	k := &catalogKeeper{rt: r}
	for {
		stale := false
		select {
		case <-ctx.Done():
			return
		case <-time.After(rowsInterval): // which also leaves the start to the turns
		case <-r.changes.many:
		case <-r.changes.stale:
			stale = true
		}
		if err := errors.Join(k.refreshIfDue(ctx, stale), k.addRows(ctx)); err != nil && ctx.Err() == nil {
			r.opts.Logger.Warn("the catalog of sessions could not be updated, which slows listings", "error", err)
			_ = retry.Sleep(ctx, rowsInterval) // the loop sees ctx end
		}
	}
}

type catalogKeeper struct {
	rt *Runtime
	// catalog has no rows, and is nil until it is needed.
	catalog *catalog.Catalog
	// looked is when this process last saw to it that the catalog is fresh, and refreshed when it did that itself.
	looked, refreshed time.Time
}

func (k *catalogKeeper) load(ctx context.Context) error {
	k.catalog = nil
	loaded, err := catalog.Load(ctx, k.rt.store)
	if err == nil {
		loaded.Rows, k.catalog = nil, loaded
	}
	return err
}

func (k *catalogKeeper) refreshIfDue(ctx context.Context, stale bool) error {
	if time.Since(k.refreshed) < refreshPause || !stale && time.Since(k.looked) < refreshInterval/4 {
		return nil
	}
	k.looked = time.Now()
	if err := k.load(ctx); err != nil {
		return err
	}
	if !stale && time.Since(k.catalog.Checked).Abs() < refreshInterval*3/4 {
		return nil
	}
	k.catalog = nil
	err := k.rt.RefreshCatalog(ctx)
	k.refreshed = time.Now()
	return err
}

// addRows writes the rows of the sessions that this process has changed, and removes their marks.
// What fails here is left to the next refresh, and its marks stand for it until then.
func (k *catalogKeeper) addRows(ctx context.Context) error {
	rows, marks := k.rt.changedRows(ctx)
	if len(rows) == 0 {
		return nil
	}
	err := catalog.ErrReplaced
	if k.catalog != nil {
		err = k.catalog.Add(ctx, rows)
	}
	if errors.Is(err, catalog.ErrReplaced) {
		if err := k.load(ctx); err != nil {
			return err
		}
		err = k.catalog.Add(ctx, rows)
	}
	if err == nil {
		return k.rt.unmarkAll(ctx, marks)
	}
	k.catalog = nil
	if errors.Is(err, catalog.ErrReplaced) {
		chanx.Signal(k.rt.changes.stale)
		return nil
	}
	return err
}

// changedRows returns rows for the changed sessions that are at rest, and the marks that those make needless.
func (r *Runtime) changedRows(ctx context.Context) (rows []catalog.Row, marks []string) {
	keys := r.changes.keys()
	found, taken := make([]catalog.Row, len(keys)), make([]*change, len(keys))
	inParallel(ctx, len(keys), r.readers(), func(i int) {
		err := r.logs.Do(keys[i], func(l *sessionlog.Locked) (err error) {
			if l.Running() == nil {
				taken[i] = r.changes.take(keys[i])
			}
			if taken[i] == nil {
				return nil
			}
			if taken[i].failed || l.Len() == 0 {
				if err := l.Refresh(ctx); err != nil {
					return err
				}
			}
			found[i], err = r.rowOf(keys[i], l.Log)
			return err
		})
		if err != nil {
			taken[i] = nil
		}
	})
	for i, change := range taken {
		if change != nil {
			rows, marks = append(rows, found[i]), append(marks, change.marks...)
		}
	}
	return rows, marks
}

func (r *Runtime) rowOf(key string, log *transcript.Log) (catalog.Row, error) {
	if log.Len() == 0 {
		return catalog.Row{Key: key, State: catalog.Gone, Opened: time.Now().UnixNano()}, nil
	}
	info, err := r.infoOf(log)
	if err != nil {
		return catalog.Row{}, err
	}
	row := catalog.Row{
		Key: key, State: string(info.State), User: userHash(info.User), Opened: info.Created.UnixNano(), Entries: int64(log.Len()),
		Turns: int64(info.Turns), Updated: info.Updated.UnixNano(),
	}
	if info.Turns > 0 {
		started, err := log.Entry(log.TurnStart(0))
		if err != nil {
			return catalog.Row{}, err
		}
		row.First = started.Time.UnixNano()
	}
	if info.Turns <= maxCountedTurns {
		err = countEnds(log, &row)
	}
	return row, err
}

func countEnds(log *transcript.Log, row *catalog.Row) error {
	for i := range log.Len() {
		if log.Label(i).Kind != transcript.KindEnded {
			continue
		}
		entry, err := log.Entry(i)
		if err != nil {
			return err
		}
		switch entry.Ended.State {
		case transcript.Failed:
			row.Failed++
		case transcript.Canceled:
			row.Canceled++
		default:
			row.Completed++
		}
	}
	return nil
}

// RefreshCatalog compares the catalog with the store's own list of logs, reads the sessions that differ, and stores
// the result. It builds a catalog that is missing or damaged.
func (r *Runtime) RefreshCatalog(ctx context.Context) error {
	began := time.Now()
	found, err := r.survey(ctx, true)
	if err != nil {
		return err
	}
	var inexact []Summary
	for _, summary := range found.sessions {
		if !summary.Exact {
			inexact = append(inexact, summary)
		}
	}
	if len(inexact) == 0 && (!r.marksChanges() || len(found.sessions) == 0) {
		return nil
	}
	stamps := r.stamps(found, began)
	rows := make([]catalog.Row, len(inexact))
	inParallel(ctx, len(inexact), r.readers()/4, func(i int) { // turns come first
		key := inexact[i].row.Key
		log, err := r.logs.Peek(ctx, key)
		if err == nil {
			rows[i], err = r.rowOf(key, log)
		}
		if err != nil { // each listing then tries for itself
			rows[i] = catalog.Row{Key: key, State: catalog.Unread, Updated: inexact[i].Updated.UnixNano()}
		}
		rows[i].Stamp = stamps[key]
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, row := range rows {
		found.catalog.Rows[row.Key] = row
	}
	err = found.catalog.Replace(ctx, began)
	if errors.Is(err, catalog.ErrReplaced) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("writing the catalog: %w", err)
	}
	return r.unmarkAll(ctx, slices.DeleteFunc(found.marks, func(mark string) bool {
		_, at := parseChangedMark(mark)
		return began.Sub(at).Abs() < 2*markReuse // its process may yet commit under it
	}))
}

// stamps returns the store's times of those logs whose time any further commit will change.
// A file's time is coarse, and a bucket's stands still for up to a minute.
func (r *Runtime) stamps(found *survey, now time.Time) map[string]int64 {
	settled := now.Add(-2 * time.Second)
	if r.store.Remote() {
		latest := found.catalog.Written // by the store's clock, not ours
		for _, log := range found.logs {
			if log.Updated.After(latest) {
				latest = log.Updated
			}
		}
		settled = latest.Add(-2 * time.Minute)
	}
	stamps := map[string]int64{}
	for _, log := range found.logs {
		if !log.Updated.IsZero() && log.Updated.Before(settled) {
			stamps[log.Key] = log.Updated.UnixNano()
		}
	}
	return stamps
}

func (r *Runtime) unmarkAll(ctx context.Context, marks []string) error {
	errs := make([]error, len(marks))
	inParallel(ctx, len(marks), r.readers(), func(i int) { errs[i] = r.marks.Unmark(ctx, marks[i]) })
	return cmp.Or(errs...)
}
