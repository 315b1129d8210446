package a2aserver

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// The codes of JSON-RPC for a request that cannot be read.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
	codeInvalidParams  = -32602
	codeContentType    = -32005
)

// curlsDefaultType says nothing of what a client meant to send.
const curlsDefaultType = "application/x-www-form-urlencoded"

// refuse writes an error whose message both JSON-RPC and REST clients find.
func refuse(w http.ResponseWriter, httpStatus int, message string) {
	quoted, _ := jsontext.AppendQuote(nil, message) // bytes that are not UTF-8 are replaced
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%s}}`+"\n", codeInvalidRequest, quoted)
}

// An errorWriter corrects the errors that a2a-go's transports write, which have no hook for that.
// They write each response, and the data of each event, in one piece.
type errorWriter struct {
	http.ResponseWriter
	correct func(response []byte) []byte
}

func (w errorWriter) Write(p []byte) (int, error) {
	response, isEvent := bytes.CutPrefix(p, []byte("data: "))
	if !lacksResult(response) {
		return w.ResponseWriter.Write(p)
	}
	format := "%s\n"
	if isEvent {
		format = "data: %s\n\n"
	}
	_, err := fmt.Fprintf(w.ResponseWriter, format, w.correct(bytes.TrimSpace(response)))
	return len(p), err
}

func (w errorWriter) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() } // the next write reports a failure

// lacksResult reports whether a response has the member "error", or only an envelope. It does not read a result, which may be large.
func lacksResult(response []byte) bool {
	dec := jsontext.NewDecoder(bytes.NewBuffer(response))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return false
	}
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() == '}' {
			return true
		}
		name := token.String()
		if (name != "jsonrpc" && name != "id") || dec.SkipValue() != nil {
			return name == "error"
		}
	}
}

// rpcErrors returns a writer for the answer to a JSON-RPC request.
func rpcErrors(w http.ResponseWriter, r *http.Request, request []byte, legacy bool) http.ResponseWriter {
	w.Header().Set("Content-Type", "application/json") // a2a-go leaves it off the errors of 0.3
	return errorWriter{w, func(response []byte) []byte {
		if !gjson.GetBytes(response, "error").Exists() {
			return withEmptyResult(response, legacy)
		}
		code := gjson.GetBytes(response, "error.code").Int()
		switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
		case code != codeParseError && code != codeInvalidParams:
		case stdjson.Valid(request):
			response = blameField(response, request)
		case mediaType != "" && mediaType != curlsDefaultType && !strings.HasSuffix(mediaType, "json"):
			response = recode(response, codeContentType, a2a.ErrUnsupportedContentType, fmt.Sprintf("the request is %.100s, and must be JSON", mediaType))
		}
		if !gjson.GetBytes(request, "jsonrpc").Exists() { // a webhook's sender would take 200 for success
			w.WriteHeader(http.StatusBadRequest)
			response, _ = sjson.SetBytes(response, "error.message", gjson.GetBytes(response, "error.message").Str+
				"; this address takes JSON-RPC, and any other JSON or text goes to POST "+hooksPath+arrivalOf(r.Context()).agent)
		}
		if legacy {
			// a2a-go 0.3 decodes only an object here, and kagent 0.10's controller only an array. Both take none.
			response, _ = sjson.DeleteBytes(response, "error.data")
		}
		return response
	}}
}

// withEmptyResult adds the result that JSON-RPC requires, and that a2a-go leaves out after deleting a push config.
func withEmptyResult(response []byte, legacy bool) []byte {
	result := "{}"
	if legacy {
		result = "null"
	}
	response, _ = sjson.SetRawBytes(response, "result", []byte(result))
	return response
}

// blameField says which part of a request that is valid JSON could not be decoded. a2a-go goes by the Go type of the
// decoder's error, and so takes an unknown kind of part for bad JSON.
func blameField(response, request []byte) []byte {
	code, kind := codeInvalidParams, a2a.ErrInvalidParams
	if envelope := gjson.GetManyBytes(request, "jsonrpc", "method"); envelope[0].Type != gjson.String || envelope[1].Type != gjson.String {
		code, kind = codeInvalidRequest, a2a.ErrInvalidRequest
	}
	if gjson.GetBytes(response, "error.code").Int() == int64(code) {
		return response
	}
	_, cause, _ := strings.Cut(gjson.GetBytes(response, "error.message").Str, ": ")
	return recode(response, code, kind, cause)
}

func recode(response []byte, code int, kind error, cause string) []byte {
	response, _ = sjson.SetBytes(response, "error.code", code) // these fail only on a bad path
	response, _ = sjson.SetBytes(response, "error.message", kind.Error()+": "+cause)
	response, _ = sjson.SetBytes(response, "error.data.0.reason", a2a.ErrorReason(kind))
	return response
}

// restErrors returns a writer for the answer to a REST request. It adds the cause to a2a-go's bare "parse error".
func restErrors(w http.ResponseWriter, request []byte) http.ResponseWriter {
	return errorWriter{w, func(response []byte) []byte {
		if gjson.GetBytes(response, "error.message").Str != a2a.ErrParseError.Error() {
			return response
		}
		if cause := stdjson.Unmarshal(request, new(a2a.SendMessageRequest)); cause != nil {
			response, _ = sjson.SetBytes(response, "error.message", fmt.Sprintf("the request cannot be read: %.500s", cause))
		}
		return response
	}}
}
