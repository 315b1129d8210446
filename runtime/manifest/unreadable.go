package manifest

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest/diag"
)

// An unreadable is a document that was meant to be a resource, and has a mistake that kept it from becoming one.
type unreadable struct {
	text  string
	layer int
	cause diag.Finding
	// kind is the one that the document names or nearly names. It is empty if it names none.
	kind string
}

var kindField = textx.Regexp(`(?m)^[^#\n]*?\bkind\b"?:?\s*["']?(\w+)`)

// noteUnreadable remembers a document if reading it gave an error.
func (s *Set) noteUnreadable(text string, layer int, findings diag.Findings) {
	i := slices.IndexFunc(findings, isError)
	if i < 0 || looksLikeHelm(text) {
		return
	}
	u := unreadable{text: text, layer: layer, cause: findings[i]}
	if match := kindField().FindStringSubmatch(text); match != nil {
		u.kind = textx.Nearest(match[1], append(kagentKinds(), kindSecret, kindConfigMap, kindService))
		if u.kind == "" {
			return
		}
	}
	s.unreadables = append(s.unreadables, u)
}

func (u *unreadable) mayBe(k key) bool {
	if strings.Contains(u.text, k.name) {
		return u.kind == k.kind || u.kind == ""
	}
	return u.kind == k.kind && !strings.Contains(u.text, "name")
}

// hiding returns the mistake of a document that would, if it could be read, be the resource in effect.
func (s *Set) hiding(k key) *diag.Finding {
	r := s.get(k)
	for _, u := range s.unreadables {
		if (r == nil || r.layer < u.layer) && u.mayBe(k) {
			return &u.cause
		}
	}
	return nil
}

// get is [Set.get] that fails for a resource whose document cannot be read. A flag, a variable or an earlier path
// would else stand in for it, without its address, key or restrictions.
func (c *compilation) get(k key) *resource {
	if cause := c.hiding(k); cause != nil {
		c.report(ResolvedRefs, *cause)
	}
	return c.Set.get(k)
}
