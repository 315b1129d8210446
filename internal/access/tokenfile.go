package access

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
)

const (
	minTokenLength = 16
	maxUserBytes   = 256
)

// bearerToken is the syntax of RFC 6750. It also keeps a placeholder such as ${ALICES_TOKEN} from being a token.
var bearerToken = textx.Regexp(`^[A-Za-z0-9._~+/-]+=*$`)

// A tokenParser gathers a file's entries and mistakes. Its messages repeat no value, since any may be a misplaced token.
type tokenParser struct {
	operator string
	entries  map[string]Identity // by token
	findings yamlfile.Findings
}

// parseTokens returns the identities of a file by their tokens.
func parseTokens(name string, text []byte, operator string) (map[string]Identity, error) {
	documents, err := yamlfile.Read(name, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	p := &tokenParser{operator: operator, entries: map[string]Identity{}}
	for _, document := range documents {
		if document.Problem != nil {
			p.findings = append(p.findings, *document.Problem)
			continue
		}
		var items []yamlfile.Value
		if len(document.Decode("", &items)) > 0 {
			p.fail(document.Value, "want a list of entries such as - {user: NAME, token: TOKEN}")
		}
		for _, item := range items {
			p.add(item)
		}
	}
	if len(p.findings) > 0 {
		return nil, p.findings
	}
	return p.entries, nil
}

func (p *tokenParser) fail(at yamlfile.Value, format string, args ...any) {
	p.findings = append(p.findings, at.Finding(yamlfile.Error, format, args...))
}

func (p *tokenParser) add(entry yamlfile.Value) {
	id := Identity{User: entry.Field("user").Scalar(), Agents: []string{AllAgents}}
	for key, field := range entry.Fields() {
		switch key {
		case "user", "token":
		case "roles":
			id.Roles = p.list(key, field, isRole, "a role is approver or proxy")
		case "agents":
			id.Agents = p.list(key, field, isPattern, `an agent is NAMESPACE/NAME, a pattern such as team-a/*, or "*"`)
			if !field.Exists() {
				p.fail(field, "agents is empty: write [] for none, or leave it out for all")
			}
		default: // a misspelled "agents" would grant them all
			p.fail(field, "an entry's fields are user, token, roles and agents")
		}
	}
	if !isUserName(id.User) {
		p.fail(entry.Field("user"), "an entry needs a user: a name of at most %d bytes, with no control character or space around it", maxUserBytes)
	}
	at := entry.Field("token")
	token := strings.TrimSpace(at.Scalar())
	switch _, repeated := p.entries[token]; {
	case len(token) < minTokenLength:
		p.fail(at, "an entry needs a token of at least %d characters; openssl rand -hex 32 makes one", minTokenLength)
	case !bearerToken().MatchString(token):
		p.fail(at, "a token has only letters, digits and -._~+/, and may end in =")
	case repeated:
		p.fail(at, "an earlier entry has the same token")
	case token == p.operator:
		p.fail(at, "this token is BRIDLE_TOKEN, which is the operator's")
	}
	p.entries[token] = id
}

func (p *tokenParser) list(key string, field yamlfile.Value, valid func(string) bool, rule string) (items []string) {
	p.findings = append(p.findings, field.Decode(key, &items)...)
	if slices.ContainsFunc(items, func(item string) bool { return !valid(item) }) {
		p.fail(field, "%s", rule)
	}
	return items
}

func isRole(text string) bool { return text == Approver || text == Proxy }

func isPattern(text string) bool {
	namespace, name, _ := strings.Cut(text, "/")
	_, err := path.Match(text, "")
	return text == AllAgents || err == nil && namespace != "" && name != "" && !strings.Contains(name, "/") && !strings.ContainsAny(text, " ,")
}

// isUserName admits what a header carries unchanged. The empty name is the operator's.
func isUserName(text string) bool {
	return text != "" && len(text) <= maxUserBytes && text == strings.TrimSpace(text) && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
