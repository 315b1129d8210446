package mcpclient

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpguts"
)

// maxRounds bounds the requests of one call to a server that keeps asking to be called again.
const maxRounds = 3

// callStateless makes a tool call in statelessVersion, where a server can put a call off and ask for it again.
func (s *session) callStateless(x *exchange, params *mcp.CallToolParams, arguments []byte) ([]byte, error) {
	x.header = http.Header{"Mcp-Name": {headerText(params.Name)}}
	var schema property
	if decode(s.link.schema(params.Name), &schema) == nil {
		schema.copyToHeaders(arguments, x.header)
	}
	for range maxRounds {
		raw, err := s.call(x, "tools/call", params)
		if err != nil {
			return nil, err
		}
		var result struct {
			Type     string              `json:"resultType"`
			Requests map[string]struct{} `json:"inputRequests"`
			State    string              `json:"requestState"`
		}
		if decode(raw, &result) != nil || result.Type != "input_required" {
			return raw, nil
		}
		if len(result.Requests) > 0 {
			return nil, errors.New("it asks for sampling, roots or elicitation, which the client does not support")
		}
		params.RequestState = result.State
	}
	return nil, errors.New("it put the call off too many times")
}

// A property is the part of a schema that says which arguments also travel as headers, for gateways to route by.
type property struct {
	Header     string                    `json:"x-mcp-header"`
	Properties map[string]jsontext.Value `json:"properties"`
}

func (p property) copyToHeaders(value jsontext.Value, header http.Header) {
	if text, ok := headerValue(value); ok && httpguts.ValidHeaderFieldName(p.Header) {
		header.Set("Mcp-Param-"+p.Header, text)
	}
	var members map[string]jsontext.Value
	if len(p.Properties) == 0 || decode(value, &members) != nil {
		return
	}
	for name, member := range members {
		var inner property
		if decode(p.Properties[name], &inner) == nil {
			inner.copyToHeaders(member, header)
		}
	}
}

// headerValue encodes a string, a boolean or an integer that JavaScript can hold. Nothing else has a header.
func headerValue(value jsontext.Value) (text string, ok bool) {
	const maxSafeInteger = 1<<53 - 1
	switch value.Kind() {
	case 't', 'f':
		return string(value), true
	case '0':
		number, err := strconv.ParseFloat(string(value), 64)
		whole := int64(number)
		return strconv.FormatInt(whole, 10), err == nil && float64(whole) == number && -maxSafeInteger <= whole && whole <= maxSafeInteger
	case '"':
		ok = decode(value, &text) == nil
	}
	return headerText(text), ok
}

// headerText wraps text that a header cannot hold as it is.
func headerText(text string) string {
	const opening, closing = "=?base64?", "?="
	unprintable := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unprintable || text != strings.TrimSpace(text) || strings.HasPrefix(text, opening) && strings.HasSuffix(text, closing) {
		return opening + base64.StdEncoding.EncodeToString([]byte(text)) + closing
	}
	return text
}
