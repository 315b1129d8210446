package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxPiped is the size of request that a server takes.
const maxPiped = 10 << 20

// Patience is how long ReadPiped waits for the first byte, and for each later one. Zero means for ever.
type Patience struct {
	First, Next time.Duration
	// Command is added to First if the input is the standard output of a command that still runs, which only Linux tells.
	Command time.Duration
}

// ReadPiped returns the text of a pipe or file. If it gave up on one that stayed open and silent, cameLate is not nil,
// and reports whether more has come since. Nothing else may read in after that.
func ReadPiped(in io.Reader, patience Patience) (text string, cameLate func() bool, err error) {
	type chunk struct {
		data []byte
		err  error
	}
	// Standard input takes no deadline, so the read that is given up on is left behind.
	chunks := make(chan chunk, 1)
	read := func() {
		buffer := make([]byte, 64<<10)
		n, err := in.Read(buffer)
		chunks <- chunk{buffer[:n], err}
	}
	// await returns nil after a silence.
	await := func(wait time.Duration) *chunk {
		var silence <-chan time.Time
		if wait > 0 {
			silence = time.After(wait)
		}
		select {
		case next := <-chunks:
			return &next
		case <-silence:
			return nil
		}
	}
	var data []byte
	for wait := patience.First; err == nil; wait = patience.Next {
		go read()
		next := await(wait)
		if next == nil && len(data) == 0 && patience.Command > 0 && isCommandOutput(in) {
			next = await(patience.Command)
		}
		if next == nil {
			cameLate = func() bool { return len(chunks) > 0 && len((<-chunks).data) > 0 }
			break
		}
		data, err = append(data, next.data...), next.err
		if len(data) > maxPiped {
			return "", nil, fmt.Errorf("the message on standard input is past the limit of %d MiB", maxPiped>>20)
		}
	}
	if cameLate != nil || errors.Is(err, io.EOF) {
		// Windows PowerShell saves a command's output as UTF-16.
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", nil, fmt.Errorf("read standard input: %w", err)
	}
	return string(data), cameLate, nil
}

// isCommandOutput tells a pipeline from a pipe that a parent has left open, which is no process's standard output.
func isCommandOutput(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	pipe, err := file.Stat()
	outputs, _ := filepath.Glob("/proc/[0-9]*/fd/1") // the pattern is sound
	return err == nil && slices.ContainsFunc(outputs, func(path string) bool {
		output, err := os.Stat(path)
		return err == nil && os.SameFile(pipe, output)
	})
}
