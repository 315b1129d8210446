// Package mcpclient keeps sessions with MCP servers: it reconnects, knows whether a failed call ran, and caches the
// list of tools.
//
// The go-sdk supplies the stdio and HTTP+SSE transports and the types of messages. Its Client is not used, because it rounds large
// integers and rejects a whole result for one part that it does not know.
package mcpclient

import (
	"context"
	"net/http"
	"os/exec"
	"time"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/revision"
)

// A Server says how to reach an MCP server: by URL, or else by Command.
type Server struct {
	URL string
	// SSE selects the HTTP+SSE transport in place of Streamable HTTP.
	SSE bool
	TLS revision.TLS
	// KeepSession leaves a Streamable HTTP session on the server when we close ours.
	KeepSession bool

	Command string
	Args    []string
	// Env is the whole environment of the command.
	Env []string
	Dir string
	// Start starts the command.
	Start func(*exec.Cmd) error

	// Timeout bounds a request. With ReadTimeout set it ends once the server has opened a stream
	// for the answer, and ReadTimeout then bounds each silence. Zero means unset.
	Timeout, ReadTimeout time.Duration
}

func (s *Server) streamable() bool { return s.Command == "" && !s.SSE }

// Options is what the links of one bridge share. Every field must be set.
type Options struct {
	// MaxResult is the largest message that is read, in bytes.
	MaxResult int
	// Wait is how long Catalogue waits for a listing, from the listing's start.
	Wait time.Duration
	// Refresh is the age at which a catalogue is listed again in the background.
	Refresh time.Duration
}

// Credentials supplies the headers of a link's HTTP requests.
type Credentials interface {
	Header(context.Context) (http.Header, error)
	// Redact takes the headers' values out of text.
	Redact(text string) string
	// Redactor returns what to redact from the answer to a request with these arguments.
	Redactor(arguments []byte) redact.Redactor
	// CatalogueRedactor returns what to redact from the list of tools.
	CatalogueRedactor() redact.Redactor
}

const (
	defaultCallTimeout = 30 * time.Minute // kagent's
	// maxProgressTime is how long after its start a call's progress still restarts its timeout.
	maxProgressTime    = 30 * time.Minute
	defaultListTimeout = 2 * time.Minute // enough for npx or uvx to install a server
)
