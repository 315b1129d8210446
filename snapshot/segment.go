package snapshot

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
)

// A segment is one commit, encoded alike in a file and in S3: a header, the records and a trailer.
// The header has a checksum of its own, so that a damaged length is never taken for an unfinished write.
const (
	magic         = "BRDL"
	formatVersion = 1

	versionAt  = 4
	numberAt   = 8
	lengthAt   = 16
	previousAt = 20
	nonceAt    = 36
	checksumAt = 48
	headerSize = 52

	// The trailer is the hash of all before it, then endMark, which one flipped bit cannot turn into zero.
	trailerSize = hashSize + 1
	hashSize    = 16
	endMark     = '\n'

	maxCommitSize = 256 << 20
)

type hash [hashSize]byte

var le = binary.LittleEndian

var (
	// errShort means that the bytes end inside a segment.
	errShort       = fmt.Errorf("%w: a commit is cut short", ErrCorrupt)
	errNewerFormat = errors.New("upgrade Bridle")
	errTooLarge    = fmt.Errorf("a commit is over the limit of %d MiB", maxCommitSize>>20)
	errChecksum    = fmt.Errorf("%w: a commit fails its checksum", ErrCorrupt)
	errOverrun     = fmt.Errorf("%w: a record overruns its commit", ErrCorrupt)
	errMiscounted  = fmt.Errorf("%w: an object does not hold the commits that its name says", ErrCorrupt)
)

// encode returns the segment that commits records after the given head, and the head it leads to.
func encode(after Head, records [][]byte) ([]byte, Head, error) {
	length := 0
	for _, record := range records {
		length += 4 + len(record)
	}
	if length > maxCommitSize {
		return nil, Head{}, fmt.Errorf("%w: it has %d bytes", errTooLarge, length)
	}
	segment := make([]byte, headerSize, headerSize+length+trailerSize)
	copy(segment, magic)
	le.PutUint32(segment[versionAt:], formatVersion)
	le.PutUint64(segment[numberAt:], after.commit+1)
	le.PutUint32(segment[lengthAt:], uint32(length))
	copy(segment[previousAt:], after.hash[:])
	rand.Read(segment[nonceAt:checksumAt])
	le.PutUint32(segment[checksumAt:], headerChecksum(segment))
	for _, record := range records {
		segment = append(le.AppendUint32(segment, uint32(len(record))), record...)
	}
	sum := xxh3.Hash128(segment).Bytes()
	segment = append(append(segment, sum[:]...), endMark)
	return segment, after.next(segment), nil
}

func headerChecksum(segment []byte) uint32 { return uint32(xxh3.Hash(segment[:checksumAt])) }

// next returns the head after a segment that follows h.
func (h Head) next(segment []byte) Head {
	h.commit++
	h.offset += headerSize + int64(le.Uint32(segment[lengthAt:])) + trailerSize
	h.hash = hash(segment[len(segment)-trailerSize:])
	return h
}

// hasTrailer reports whether data starts with the trailer of h's commit. Each hash covers a nonce and the hash
// before it, so this identifies the whole log up to h.
func (h Head) hasTrailer(data []byte) bool {
	return len(data) >= trailerSize && hash(data) == h.hash && data[hashSize] == endMark
}

// segmentSize checks the header at the start of data and returns the size of the whole segment.
func segmentSize(data []byte) (int, error) {
	if len(data) < headerSize {
		return 0, errShort
	}
	if string(data[:versionAt]) != magic || le.Uint32(data[checksumAt:]) != headerChecksum(data) {
		return 0, fmt.Errorf("%w: a commit's header fails its checksum", ErrCorrupt)
	}
	if version := le.Uint32(data[versionAt:]); version != formatVersion {
		return 0, fmt.Errorf("it has format version %d and this program reads version %d: %w", version, formatVersion, errNewerFormat)
	}
	length := le.Uint32(data[lengthAt:])
	if length > maxCommitSize {
		return 0, fmt.Errorf("%w: a commit claims %d bytes", ErrCorrupt, length)
	}
	return headerSize + int(length) + trailerSize, nil
}

// firstSegment returns the segment at the start of data, having checked that it is intact.
func firstSegment(data []byte) ([]byte, error) {
	size, err := segmentSize(data)
	if err != nil {
		return nil, err
	}
	if len(data) < size {
		return nil, errShort
	}
	end := size - trailerSize
	if !(Head{hash: xxh3.Hash128(data[:end]).Bytes()}).hasTrailer(data[end:]) {
		return nil, errChecksum
	}
	return data[:size], nil
}

// decode adds the segments in data to t, as sub-slices. On an error, rest starts at the segment that caused it.
func (t *Tail) decode(data []byte) (rest []byte, err error) {
	for len(data) > 0 {
		first, err := firstSegment(data)
		if err == nil {
			err = t.add(segment{data: first})
		}
		if err != nil {
			return data, fmt.Errorf("commit %d: %w", t.Head.commit+1, err)
		}
		data = data[len(first):]
	}
	return nil, nil
}

func (s segment) size() int64 { return Head{}.next(s.data).offset }

// add adds a segment that is intact.
func (t *Tail) add(s segment) error {
	if le.Uint64(s.data[numberAt:]) != t.Head.commit+1 || hash(s.data[previousAt:]) != t.Head.hash {
		return fmt.Errorf("%w: a commit does not follow the one before it", ErrCorrupt)
	}
	if s.skimmed != nil {
		t.extend(s.skimmed, t.Head.next(s.data))
		return nil
	}
	// The records go straight to the end of t's, so that a commit costs no allocation.
	found := contents{records: t.Records[len(t.Records):]}
	for body := s.data[headerSize : len(s.data)-trailerSize]; len(body) > 0; {
		if len(body) < 4 || uint64(le.Uint32(body)) > uint64(len(body)-4) {
			return errOverrun
		}
		end := 4 + int(le.Uint32(body))
		found.addWhole(body[4:end:end])
		body = body[end:]
	}
	t.extend(&found, t.Head.next(s.data))
	return nil
}

// decodeObject is decode for an S3 object, which is never written in part and holds exactly one segment.
func (t *Tail) decodeObject(s segment) error {
	if s.skimmed != nil {
		return t.add(s)
	}
	next := t.Head.commit + 1
	_, err := t.decode(s.data)
	if err == nil && t.Head.commit != next {
		return fmt.Errorf("commit %d: %w: its object does not hold one commit", next, ErrCorrupt)
	}
	return err
}

// decodeFile is decode for the end of a file, where the last write may be unfinished.
func (t *Tail) decodeFile(data []byte) error {
	rest, err := t.decode(data)
	if err != nil && torn(rest, int64(len(bytes.TrimRight(rest, "\x00"))), int64(len(rest))) {
		return nil
	}
	return err
}

// torn reports whether the rest of a file is what a crash leaves of one segment: its beginning, perhaps followed by
// zeros where the file had grown but the data had not reached the disk. written is its length without those zeros.
func torn(header []byte, written, length int64) bool {
	size, err := segmentSize(header)
	if err == nil {
		return written < int64(size) && length <= int64(size)
	}
	n := min(written, int64(len(magic)))
	return written < headerSize && string(header[:n]) == magic[:n]
}

// blobOf returns the content of a blob, which is stored as a log of one record.
func blobOf(t Tail) ([]byte, error) {
	switch len(t.Records) {
	case 0:
		return nil, ErrNotFound
	case 1:
		return t.Records[0], nil
	}
	return nil, fmt.Errorf("%w: a blob holds %d records", ErrCorrupt, len(t.Records))
}
