package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

func (d *dirStore) Skim(ctx context.Context, key string, after Head, room int) (_ Tail, err error) {
	defer explain(&err, "read", d.path(key, logExtension))
	return d.read(ctx, key, logExtension, after, room)
}

func (d *dirStore) Record(ctx context.Context, key string, at Place) (_ []byte, err error) {
	defer explain(&err, "read", d.path(key, logExtension))
	f, err := d.open(ctx, key, logExtension, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	defer f.close()
	if err := f.holds(at.segmentEnd); errors.Is(err, ErrConflict) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	record := make([]byte, at.Size)
	if _, err := f.ReadAt(record, at.segmentEnd.offset-at.before); err != nil {
		return nil, err
	}
	return record, at.check(record)
}

func (d *dirStore) Peek(ctx context.Context, key string) (_ []byte, err error) {
	defer explain(&err, "read", d.path(key, logExtension))
	f, err := d.open(ctx, key, logExtension, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.close()
	start := make([]byte, min(f.size, peekSize))
	if _, err := f.ReadAt(start, 0); err != nil {
		return nil, err
	}
	return firstRecord(start), nil
}

// holds returns ErrConflict unless the file has the commit that led to head.
func (f *logFile) holds(head Head) error {
	if head == (Head{}) {
		return nil
	}
	if f.size < head.offset || head.offset < trailerSize {
		return ErrConflict
	}
	var trailer [trailerSize]byte
	if _, err := f.ReadAt(trailer[:], head.offset-trailerSize); err != nil {
		return err
	}
	if !head.hasTrailer(trailer[:]) {
		return ErrConflict
	}
	return nil
}

// skimAfter is readAfter for more than is to be held in memory.
func (f *logFile) skimAfter(ctx context.Context, head Head) (Tail, error) {
	if err := f.holds(head); err != nil {
		return Tail{}, err
	}
	tail := Tail{Head: head}
	var newest window
	r := skimBuffer(io.NewSectionReader(f, head.offset, f.size-head.offset))
	for tail.Head.offset < f.size && ctx.Err() == nil {
		next, err := skimSegment(r, f.size-tail.Head.offset)
		if err == nil {
			err = tail.add(next)
		}
		if errors.Is(err, ErrCorrupt) && f.tornFrom(tail.Head.offset) {
			break
		}
		if err != nil {
			return Tail{}, fmt.Errorf("at byte %d, commit %d: %w", tail.Head.offset, tail.Head.commit+1, err)
		}
		newest.add(next, &tail.Records, len(tail.Records)-len(next.skimmed.records))
	}
	return tail, ctx.Err()
}

// tornFrom is torn for the end of a file. What cannot be read does not count as torn.
func (f *logFile) tornFrom(offset int64) bool {
	header := make([]byte, min(headerSize, f.size-offset))
	if _, err := f.ReadAt(header, offset); err != nil {
		return false
	}
	written, buffer := f.size, make([]byte, LargeRecord)
	for zeros := true; zeros && written > offset; {
		block := buffer[:min(LargeRecord, written-offset)]
		written -= int64(len(block))
		if _, err := f.ReadAt(block, written); err != nil {
			return false
		}
		block = bytes.TrimRight(block, "\x00")
		written += int64(len(block))
		zeros = len(block) == 0
	}
	return torn(header, written-offset, f.size-offset)
}
