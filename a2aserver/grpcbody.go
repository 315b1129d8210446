package a2aserver

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bridle/bridle/internal/a2awire"
)

const (
	// frameHeader is the length of what precedes a gRPC message: whether it is compressed, and its length.
	frameHeader = 5
	// maxSmallRequest bounds all that a client sends to gRPC's health or reflection service in one call.
	maxSmallRequest = 64 << 10
)

// readGRPC reads the one message of an A2A call, which gRPC would buffer and decode whatever it costs.
// If the request is past a limit, it answers it and returns false.
func (s *Server) readGRPC(w http.ResponseWriter, r *http.Request) (ok bool) {
	// A client resets the stream at its deadline. Kept here too, that deadline would be taken for a timeout of the store.
	r.Header.Del("Grpc-Timeout")
	_, cost, err := readBody(w, r, frameHeader+s.opts.MaxRequestBytes, func(frame []byte) ([]byte, int, error) {
		method := grpcMethods().ByName(protoreflect.Name(path.Base(r.URL.Path)))
		if method == nil || len(frame) < frameHeader { // gRPC refuses it
			return frame, 0, nil
		}
		frame, err := s.decompress(r, frame)
		if err != nil {
			return nil, 0, err
		}
		values, err := a2awire.CheckProto(frame[frameHeader:], method.Input())
		return frame, values, err
	})
	if err == nil {
		arrivalOf(r.Context()).cost = cost
		return true
	}
	status, message := s.refusal(err)
	code := codes.ResourceExhausted
	if status == http.StatusBadRequest {
		code = codes.InvalidArgument
	}
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(int(code)))
	w.Header().Set("Grpc-Message", url.PathEscape(message))
	return false
}

func grpcMethods() protoreflect.MethodDescriptors {
	return new(a2apb.Task).ProtoReflect().Descriptor().ParentFile().Services().ByName("A2AService").Methods()
}

// decompress returns a frame with its message uncompressed.
func (s *Server) decompress(r *http.Request, frame []byte) ([]byte, error) {
	length := binary.BigEndian.Uint32(frame[1:])
	if int64(length) != int64(len(frame)-frameHeader) {
		return nil, errors.New("it must be one whole message")
	}
	compressor := encoding.GetCompressor(r.Header.Get("Grpc-Encoding"))
	if frame[0] == 0 || compressor == nil { // gRPC refuses a compression that it lacks
		return frame, nil
	}
	plain, err := compressor.Decompress(bytes.NewReader(frame[frameHeader:]))
	if err != nil {
		return nil, err
	}
	source := &meteredReader{Reader: http.MaxBytesReader(nil, io.NopCloser(plain), int64(s.opts.MaxRequestBytes)), ctx: r.Context()}
	defer source.meter.Release()
	message, err := io.ReadAll(source)
	return slices.Concat(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message), err
}
