// Package catalog keeps a row for each session, so that a listing need not read them all. It is only a cache.
//
// The catalog is a log, catalog/N. Its first commit has all rows, and later ones have rows that changed. To replace it,
// a writer seals it, creates catalog/N+1 and deletes the older ones. The store's fence decides each of those steps.
package catalog

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/snapshot"
)

const prefix = "catalog/"

// A record starts with its kind.
const (
	kindChecked = 'C'
	kindRows    = 'R'
	kindSeal    = 'S'
)

// ErrReplaced means that the catalog has a successor, or needs one. Load finds it, and Replace makes it.
var ErrReplaced = errors.New("the catalog is being replaced")

// A Catalog is one generation, as far as it has been read. It is not safe for concurrent use.
type Catalog struct {
	// Rows is by key. A writer that only adds rows may set it to nil.
	Rows map[string]Row
	// Checked is when the rows were last compared with the store's own list of logs. It is zero if there is no catalog.
	Checked time.Time
	// Written is the store's time for the catalog.
	Written time.Time

	store      snapshot.Store
	generation int
	head       snapshot.Head
	sealed     bool
}

func key(generation int) string { return prefix + strconv.Itoa(generation) }

// generations returns those that are listed, the newest first, and the latest of their times.
func generations(ctx context.Context, store snapshot.Store) (numbers []int, written time.Time, _ error) {
	for log, err := range store.List(ctx, prefix) {
		if err != nil {
			return nil, written, err
		}
		number, err := strconv.Atoi(strings.TrimPrefix(log.Key, prefix))
		if err != nil {
			continue
		}
		numbers = append(numbers, number)
		if log.Updated.After(written) {
			written = log.Updated
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers, written, nil
}

// Load reads the catalog. One that is missing or damaged has no rows, and can be replaced. Load never writes.
func Load(ctx context.Context, store snapshot.Store) (*Catalog, error) {
	none := &Catalog{Rows: map[string]Row{}, store: store, sealed: true}
	for range 2 { // what was listed may have been replaced since
		numbers, written, err := generations(ctx, store)
		if err != nil || len(numbers) == 0 {
			return none, err
		}
		none.generation = numbers[0]
		for _, number := range numbers {
			c := &Catalog{Rows: map[string]Row{}, Written: written, store: store, generation: number}
			err := c.catchUp(ctx)
			if errors.Is(err, snapshot.ErrCorrupt) {
				return none, nil
			}
			if err != nil || c.head != (snapshot.Head{}) {
				return c, err
			}
		}
	}
	return none, nil
}

// Latest is Load for one who has loaded the catalog before. It reads only what is new, unless there is a successor.
func (c *Catalog) Latest(ctx context.Context) (*Catalog, error) {
	if err := c.catchUp(ctx); err != nil || c.sealed {
		return Load(ctx, c.store)
	}
	return c, nil
}

func (c *Catalog) catchUp(ctx context.Context) error {
	tail, err := c.store.Read(ctx, key(c.generation), c.head)
	if err != nil {
		return err
	}
	if tail.Reset {
		return ErrReplaced
	}
	for _, record := range tail.Records {
		if err := c.apply(record); err != nil {
			return err
		}
	}
	c.head = tail.Head
	return nil
}

func (c *Catalog) apply(record []byte) (err error) {
	if len(record) == 0 {
		return errRecord
	}
	switch kind, data := record[0], record[1:]; kind {
	case kindSeal:
		c.sealed = true
	case kindChecked:
		nanoseconds, _ := binary.Varint(data) // zero, if it is cut short, counts as long ago
		c.Checked = time.Unix(0, nanoseconds)
	case kindRows:
		for c.Rows != nil && len(data) > 0 {
			var row Row
			data, err = row.decode(data)
			if err != nil {
				return err
			}
			if old, known := c.Rows[row.Key]; known {
				row = row.after(old)
			}
			c.Rows[row.Key] = row
		}
	default:
		return errRecord
	}
	return nil
}

// commit appends a record after whatever others have appended.
func (c *Catalog) commit(ctx context.Context, record []byte) error {
	for !c.sealed { // each conflict is another writer's success
		head, err := c.store.Append(ctx, key(c.generation), c.head, [][]byte{record})
		if err == nil {
			c.head = head
			return c.apply(record)
		}
		if !errors.Is(err, snapshot.ErrConflict) {
			return err
		}
		if err := c.catchUp(ctx); err != nil {
			return err
		}
	}
	return ErrReplaced
}

// Add stores rows. Of those with one key, readers keep the one from the latest log, or none if that is in doubt.
func (c *Catalog) Add(ctx context.Context, rows []Row) error {
	record := []byte{kindRows}
	for _, row := range rows {
		record = row.append(record)
	}
	return c.commit(ctx, record)
}

// Replace stores Rows, with what others have added meanwhile, as the next generation.
// It returns ErrReplaced if another writer has done so first.
func (c *Catalog) Replace(ctx context.Context, checked time.Time) error {
	err := c.commit(ctx, []byte{kindSeal})
	if !c.sealed { // another's seal will do, since that writer may have died
		return err
	}
	rows := []byte{kindRows}
	for _, row := range c.Rows {
		if row.State != Gone {
			rows = row.append(rows)
		}
	}
	records := [][]byte{binary.AppendVarint([]byte{kindChecked}, checked.UnixNano()), rows}
	_, err = c.store.Append(ctx, key(c.generation+1), snapshot.Head{}, records)
	if errors.Is(err, snapshot.ErrConflict) {
		return ErrReplaced
	}
	if err != nil {
		return err
	}
	numbers, _, err := generations(ctx, c.store)
	for _, number := range numbers {
		if number <= c.generation {
			err = errors.Join(err, snapshot.Remove(ctx, c.store, key(number)))
		}
	}
	return err
}
