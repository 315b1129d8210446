// Package wire holds what the adapters share: the endpoint, schema repair, and the means to write requests and read
// streams without needless copies.
package wire

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
)

// A Body is a request's JSON in pieces, most of which belong to old messages and are only pointed at.
type Body [][]byte

// Attach makes b the body of request.
func (b Body) Attach(request *http.Request) {
	size := 0
	for _, piece := range b {
		size += len(piece)
	}
	request.GetBody = func() (io.ReadCloser, error) {
		pieces := net.Buffers(slices.Clone(b))
		return io.NopCloser(&pieces), nil
	}
	request.Header.Set("Content-Type", "application/json")
	request.ContentLength = int64(size)
	request.Body, _ = request.GetBody() // it cannot fail
}

// Extend adds members, each of which starts with a comma, to the JSON object that an SDK has put in request.
// The SDK would encode the whole history again for every request.
func Extend(request *http.Request, members Body) error {
	object, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	open := bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}"))
	slices.Concat(Body{open}, members, Body{[]byte("}")}).Attach(request)
	return nil
}

// Elements appends the elements of an array, each of which starts with a comma, and drops the first comma.
// An element may be empty, or hold several.
func (b Body) Elements(add func(Body) Body) Body {
	start := len(b)
	b = add(b)
	for i := start; i < len(b); i++ {
		if len(b[i]) > 0 {
			b[i] = b[i][1:]
			break
		}
	}
	return b
}

var comma = []byte(",")

// Join appends values with commas between them.
func (b Body) Join(values []JSON) Body {
	for i, value := range values {
		if i > 0 {
			b = append(b, comma)
		}
		b = append(b, value)
	}
	return b
}
