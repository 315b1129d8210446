package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// LargeRecord is the size above which a record has a [Place].
const LargeRecord = 32 << 10

// A Skimmer is a Store whose logs can be read without holding them in memory. [Dir] and S3 stores are Skimmers.
type Skimmer interface {
	// Skim is Read, and checks all that Read does, but keeps about room bytes of large records at most.
	// It cuts the others after their first line, and may so cut medium ones too, other than the newest 4 MiB.
	// Tail.Places says where to find them.
	Skim(ctx context.Context, key string, after Head, room int) (Tail, error)

	// Record returns a whole record, or ErrNotFound if its log has been deleted.
	Record(ctx context.Context, key string, at Place) ([]byte, error)

	// Peek returns a log's first record, or nil if that is large or cannot be found. It reads no further,
	// so the record has not been checked against its commit's hash.
	Peek(ctx context.Context, key string) ([]byte, error)
}

// A Place says where a record is stored.
type Place struct {
	// Size is that of the whole record.
	Size int

	segmentEnd Head
	before     int64 // how far before the end of its segment the record starts
	offset     int64 // where in its segment it starts
	sum        uint64
}

// Places returns, by index, the places of the large ones among the records of the commit that led to head.
// With medium, it returns those of the medium ones too.
func Places(head Head, records [][]byte, medium bool) map[int]Place {
	found := contents{medium: medium}
	for _, record := range records {
		found.addWhole(record)
	}
	var tail Tail
	tail.extend(&found, head)
	return tail.Places
}

func (p Place) check(record []byte) error {
	if len(record) != p.Size || xxh3.Hash(record) != p.sum {
		return fmt.Errorf("commit %d: %w: a record has changed since its log was read", p.segmentEnd.commit, ErrCorrupt)
	}
	return nil
}

// contents is the records of one segment.
type contents struct {
	records [][]byte
	places  map[int]Place
	length  int64 // of the records as they are stored
	medium  bool  // medium records have places too
}

func (c *contents) hasPlace(size int) bool {
	return size > LargeRecord || c.medium && size > MediumRecord
}

func (c *contents) addWhole(record []byte) {
	var sum uint64
	if c.hasPlace(len(record)) {
		sum = xxh3.Hash(record)
	}
	c.add(record, len(record), sum)
}

func (c *contents) add(kept []byte, size int, sum uint64) {
	if c.hasPlace(size) {
		if c.places == nil {
			c.places = map[int]Place{}
		}
		c.places[len(c.records)] = Place{Size: size, offset: headerSize + c.length + 4, sum: sum}
	}
	c.records = append(c.records, kept)
	c.length += 4 + int64(size)
}

// extend adds the commit that leads to head.
func (t *Tail) extend(c *contents, head Head) {
	for i, place := range c.places {
		if t.Places == nil {
			t.Places = map[int]Place{}
		}
		place.segmentEnd, place.before = head, headerSize+c.length+trailerSize-place.offset
		t.Places[len(t.Records)+i] = place
	}
	t.Records, t.Head = append(t.Records, c.records...), head
}

// A segment is one commit as it was read: whole, or skimmed.
type segment struct {
	// data is all its bytes or, if it was skimmed, its header and trailer.
	data    []byte
	skimmed *contents
}

// skimSegment reads and checks the next segment of a stream that has so many bytes left.
func skimSegment(r *bufio.Reader, left int64) (segment, error) {
	ends := make([]byte, headerSize+trailerSize)
	header, trailer := ends[:min(headerSize, left)], ends[headerSize:]
	if _, err := io.ReadFull(r, header); err != nil {
		return segment{}, err
	}
	size, err := segmentSize(header)
	if err != nil {
		return segment{}, err
	}
	if int64(size) > left {
		return segment{}, errShort
	}
	sum := xxh3.New()
	_, _ = sum.Write(header) // a hash takes all
	found := &contents{medium: true}
	for length := int64(size - len(ends)); found.length < length; {
		if err := found.skimRecord(r, sum, length-found.length); err != nil {
			return segment{}, err
		}
	}
	if _, err := io.ReadFull(r, trailer); err != nil {
		return segment{}, err
	}
	if !(Head{hash: sum.Sum128().Bytes()}).hasTrailer(trailer) {
		return segment{}, errChecksum
	}
	return segment{ends, found}, nil
}

// skimRecord adds the next record of a segment whose records have so many bytes left.
func (c *contents) skimRecord(r *bufio.Reader, segmentSum io.Writer, left int64) error {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return err
	}
	size := int64(le.Uint32(prefix[:]))
	if size > left-4 {
		return errOverrun
	}
	_, _ = segmentSum.Write(prefix[:]) // a hash takes all
	start, err := r.Peek(int(min(size, LargeRecord)))
	if err != nil {
		return err
	}
	keep := size
	if line := bytes.IndexByte(start, '\n'); size > LargeRecord && line >= 0 {
		keep = int64(line) + 1
	}
	kept := make([]byte, keep)
	if _, err := io.ReadFull(r, kept); err != nil {
		return err
	}
	_, _ = segmentSum.Write(kept)
	if keep == size {
		c.addWhole(kept)
		return nil
	}
	sum := xxh3.New()
	_, _ = sum.Write(kept)
	if _, err := io.CopyN(io.MultiWriter(sum, segmentSum), r, size-keep); err != nil {
		return err
	}
	c.add(kept, int(size), sum.Sum64())
	return nil
}

// skimBuffer returns a reader for skimSegment.
func skimBuffer(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, 2*LargeRecord) }

// unlimited is the room of a Read.
const unlimited = math.MaxInt

// An allowance is the room that the parallel downloads of one read share. A nil one has no bound.
type allowance struct {
	// small is for objects that can hold no large record.
	left, small atomic.Int64
	window      window
}

func newAllowance(room int) *allowance {
	a := new(allowance)
	a.left.Store(int64(room))
	a.small.Store(int64(max(room, windowBytes)))
	return a
}

// take reports whether an object may be held whole.
func (a *allowance) take(size int64) bool {
	if a == nil || size <= MediumRecord {
		return true
	}
	left := &a.left
	if size <= LargeRecord {
		left = &a.small
	}
	if left.Add(-size) >= 0 {
		return true
	}
	left.Add(size)
	return false
}

// peekSize is how much of a log's start holds a first record that is not large.
const peekSize = headerSize + 4 + LargeRecord

// firstRecord returns the record at the start of a log, or nil.
func firstRecord(start []byte) []byte {
	if len(start) < headerSize+4 || string(start[:versionAt]) != magic {
		return nil
	}
	size, record := int64(le.Uint32(start[headerSize:])), start[headerSize+4:]
	if size > int64(len(record)) {
		return nil
	}
	return record[:size]
}
