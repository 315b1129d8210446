package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	maxTools = 10_000
	maxPages = 1_000
	// A catalogue that is this many times older than Options.Refresh is worth waiting to replace.
	expiryFactor = 10
	// retryWait is all that a turn spends on a server that failed the last time.
	retryWait = 100 * time.Millisecond
	// A command may have to install itself first, so it gets this many times Options.Wait.
	commandFactor = 6
)

// A Catalogue is a server's tools, under their own names. It never changes.
type Catalogue struct {
	Tools    []transcript.ToolSpec
	Withheld []Withheld
	// Instructions is what the server wants a model to know.
	Instructions string
}

// Equal reports whether two catalogues say the same. Either may be nil.
func (c *Catalogue) Equal(d *Catalogue) bool {
	if c == d || c == nil || d == nil {
		return c == d
	}
	return c.Instructions == d.Instructions && slices.Equal(c.Withheld, d.Withheld) && slices.EqualFunc(c.Tools, d.Tools, func(a, b transcript.ToolSpec) bool {
		return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
	})
}

// listing is what a link knows of its server's tools.
type listing struct {
	catalogue *Catalogue
	// listed is wall time, which goes on while the process is frozen. Zero means out of date.
	listed time.Time
	list   *attempt // the listing under way
	// maxWait is how long after its start that listing is waited for.
	maxWait time.Duration
	failure string
	slow    bool // the failure took longer than retryWait
	// previewed says that no turn has waited for the failure, so the next one waits as long as a first one.
	previewed bool
}

func (l *Link) invalidate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed = time.Time{}
}

// Warm starts on whatever a turn will need: a session and a fresh catalogue.
func (l *Link) Warm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dialing()
	l.refresh()
}

// Refresh starts a listing if one is due.
func (l *Link) Refresh() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refresh()
}

func (l *Link) refresh() {
	age := time.Since(l.listed)
	if l.list != nil || l.failure == "" && age < l.opts.Refresh {
		return
	}
	failed := l.failure != "" && !l.previewed
	l.previewed = false
	switch {
	case failed && l.slow, l.failure == "" && age/expiryFactor < l.opts.Refresh:
		l.maxWait = 0
	case failed:
		l.maxWait = retryWait
	case l.catalogue == nil && l.server.Command != "":
		l.maxWait = commandFactor * l.opts.Wait
	default:
		l.maxWait = l.opts.Wait
	}
	started := time.Now()
	l.listed = started.Round(0)
	l.list = l.begin(func(ctx context.Context) error {
		catalogue, err := l.List(ctx)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.list = nil
		switch {
		case ctx.Err() != nil:
			l.listed = time.Time{}
		case err != nil:
			l.failure, l.slow = err.Error(), time.Since(started) > retryWait
		default:
			l.failure = ""
			if !catalogue.Equal(l.catalogue) {
				l.catalogue = catalogue
			}
		}
		return err
	})
}

// Catalogue returns the last catalogue, which is nil if there never was one, and why the server is unavailable,
// if it is. It waits for the listing that Refresh began only when there is nothing recent to go on.
func (l *Link) Catalogue(ctx context.Context) (_ *Catalogue, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if list := l.list; list != nil && time.Since(list.started) < l.maxWait {
		timer := time.NewTimer(l.maxWait - time.Since(list.started))
		defer timer.Stop()
		l.mu.Unlock()
		select {
		case <-list.done:
		case <-timer.C:
		case <-ctx.Done():
		}
		l.mu.Lock()
		if l.list == list && l.failure == "" && ctx.Err() == nil {
			l.failure, l.slow = "it has not answered yet", true
		}
	}
	if l.catalogue == nil && l.failure == "" {
		return nil, "it has not answered yet"
	}
	return l.catalogue, l.failure
}

// Preview is Catalogue ahead of any turn. It waits for as long as the listing takes.
func (l *Link) Preview(ctx context.Context) (_ *Catalogue, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refresh()
	if l.list != nil {
		done := l.list.done
		l.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
		}
		l.mu.Lock()
		l.previewed = true
	}
	return l.catalogue, l.failure
}

type page struct {
	Tools []listedTool `json:"tools"`
	Next  string       `json:"nextCursor"`
}

type listedTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      transcript.JSON `json:"inputSchema"`
	Execution   jsontext.Value  `json:"execution"`
	Meta        struct {
		UI jsontext.Value `json:"ui"`
	} `json:"_meta"`
}

// List asks the server for its tools. Its error holds no credentials.
func (l *Link) List(ctx context.Context) (*Catalogue, error) {
	catalogue, names, cursor := &Catalogue{}, map[string]bool{}, ""
	for range maxPages {
		raw, _, err := l.request(ctx, true, l.listTimeout(), 0, func(s *session, x *exchange) ([]byte, error) {
			catalogue.Instructions = s.instructions
			return s.call(x, "tools/list", &mcp.ListToolsParams{Cursor: cursor, Meta: s.meta()})
		})
		if rpc := serverError(err); rpc != nil && rpc.Code == jsonrpc.CodeMethodNotFound {
			return &Catalogue{}, nil // it has only prompts or resources
		}
		var p page
		if err == nil {
			err = decode(raw, &p)
		}
		if err != nil {
			return nil, errors.New(l.describe(err))
		}
		redactor := l.credentials.CatalogueRedactor()
		catalogue.Instructions = redactor.Text(catalogue.Instructions)
		credentials := redactor.Credentials() // a caller's other values may be what an argument must hold
		for _, tool := range p.Tools {
			if tool.Name == "" || names[tool.Name] {
				continue
			}
			names[tool.Name] = true
			if withheld := l.withhold(&tool); withheld != nil {
				catalogue.Withheld = append(catalogue.Withheld, *withheld)
				continue
			}
			if jsontext.Value(tool.Schema).Kind() != '{' {
				tool.Schema = transcript.JSON(`{"type":"object"}`)
			}
			catalogue.Tools = append(catalogue.Tools, transcript.ToolSpec{Name: tool.Name, Description: redactor.Text(tool.Description), Schema: credentials.JSON(tool.Schema)})
		}
		if len(names) > maxTools {
			return nil, fmt.Errorf("it lists more than %d tools", maxTools)
		}
		if p.Next == "" || p.Next == cursor {
			// Some servers list in a new order each time, which would defeat a provider's prompt cache.
			slices.SortFunc(catalogue.Tools, func(a, b transcript.ToolSpec) int { return cmp.Compare(a.Name, b.Name) })
			slices.SortFunc(catalogue.Withheld, func(a, b Withheld) int { return cmp.Compare(a.Name, b.Name) })
			return catalogue, nil
		}
		cursor = p.Next
	}
	return nil, fmt.Errorf("its list of tools has more than %d pages", maxPages)
}

func decode(data []byte, into any) error { return json.Unmarshal(data, into, textx.LenientJSON()) }

// schema returns the schema that a tool had when it was last listed, or nil.
func (l *Link) schema(tool string) transcript.JSON {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.catalogue != nil {
		for _, spec := range l.catalogue.Tools {
			if spec.Name == tool {
				return spec.Schema
			}
		}
	}
	return nil
}
