package snapshot

import (
	"context"
	"errors"
	"io"

	"github.com/minio/minio-go/v7"
)

func (s *s3Store) Skim(ctx context.Context, key string, after Head, room int) (tail Tail, err error) {
	err = s.withLog("read", key, func(log s3Log) error {
		tail, err = log.read(ctx, after, room)
		return err
	})
	return tail, err
}

func (s *s3Store) Record(ctx context.Context, key string, at Place) (record []byte, err error) {
	err = s.withLog("read", key, func(log s3Log) error {
		record, err = s.bucket.getRange(ctx, log.slotName(at.segmentEnd.slot()), at.offset, at.Size)
		switch {
		case errors.Is(err, errNoObject), err == nil && len(record) == 0:
			return ErrNotFound
		case err != nil:
			return err
		}
		return at.check(record)
	})
	return record, err
}

func (s *s3Store) Peek(ctx context.Context, key string) (record []byte, err error) {
	err = s.withLog("read", key, func(log s3Log) error {
		start, err := log.start(ctx)
		if errors.Is(err, errNoObject) || errors.Is(err, ErrCorrupt) {
			return nil
		}
		record = firstRecord(start)
		return err
	})
	return record, err
}

// start returns the first bytes of a log, in one request unless an earlier log had its key.
func (l s3Log) start(ctx context.Context) ([]byte, error) {
	start, err := l.bucket.getRange(ctx, l.slotName(1), 0, peekSize)
	if err != nil || !isDeleted(start) {
		return start, err
	}
	found, err := l.survey(ctx)
	if err != nil {
		return nil, err
	}
	newest, err := l.bucket.getRange(ctx, l.slotName(found.newest), 0, headerSize)
	if err != nil {
		return nil, err
	}
	base, err := baseOf(found.newest, newest)
	if err != nil {
		return nil, err
	}
	return l.bucket.getRange(ctx, l.slotName(base+1), 0, peekSize)
}

// getSegments returns the segments of a slot or a pack, skimmed if the object is more than the room that is left.
// A slot that is held whole has not been checked, and may be empty or a tombstone.
func (l s3Log) getSegments(ctx context.Context, piece run, budget *budget, room *allowance) (segments []segment, err error) {
	name := l.slotName(piece.first)
	if piece.size() > 1 {
		name = l.packName(piece)
	}
	err = l.bucket.download(ctx, name, minio.GetObjectOptions{}, func(body io.Reader, size int64) error {
		if !room.take(size) {
			segments, err = skimObject(body, size, &room.window)
		} else {
			segments, err = readObject(body, size, budget)
			if err == nil && piece.size() > 1 {
				segments = unpack(segments[0].data, piece)
			}
		}
		if err == nil && uint64(len(segments)) != piece.size() {
			return errMiscounted
		}
		return err
	})
	return segments, err
}

func readObject(body io.Reader, size int64, budget *budget) ([]segment, error) {
	data, err := readBody(body, size, budget)
	return []segment{{data: data}}, err
}

func skimObject(body io.Reader, size int64, newest *window) (segments []segment, _ error) {
	for r := skimBuffer(body); size > 0; {
		next, err := skimSegment(r, size)
		if err != nil {
			return nil, err
		}
		newest.add(next, &next.skimmed.records, 0)
		segments, size = append(segments, next), size-next.size()
	}
	return segments, nil
}
