package console

import (
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxPiped is the size of request that a server takes.
const maxPiped = 10 << 20

// Patience is how long ReadPiped waits for the first byte, and for each later one. Zero means for ever.
type Patience struct{ First, Next time.Duration }

// ReadPiped returns the text of a pipe or file, and whether it gave up on one that stayed open and silent.
// Nothing else may read in after that.
func ReadPiped(in io.Reader, patience Patience) (text string, gaveUp bool, err error) {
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
	var data []byte
	for wait := patience.First; err == nil && !gaveUp; wait = patience.Next {
		go read()
		var silence <-chan time.Time
		if wait > 0 {
			silence = time.After(wait)
		}
		select {
		case next := <-chunks:
			data, err = append(data, next.data...), next.err
		case <-silence:
			gaveUp = true
		}
		if len(data) > maxPiped {
			return "", false, fmt.Errorf("the message on standard input is past the limit of %d MiB", maxPiped>>20)
		}
	}
	if gaveUp || errors.Is(err, io.EOF) {
		// Windows PowerShell saves a command's output as UTF-16.
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return "", false, fmt.Errorf("read standard input: %w", err)
	}
	return string(data), gaveUp, nil
}
