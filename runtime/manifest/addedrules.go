package manifest

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

// AddedRules returns the approval rules that an agent's resources seem to have gained since its pin, even if they
// cannot be read. Which subagent each is for may be unknown, so they are for the whole agent.
func (s *Set) AddedRules(pin *Pin) (added revision.ApprovalRules) {
	namespace, name, _ := strings.Cut(pin.Agent, "/")
	c := s.newCompilation(Agent{Namespace: namespace, Name: name})
	if c.resources[c.root] != nil {
		c.config() // it notes the resources that the agent uses now
	}
	for id := range pin.Rules {
		var k key
		k.kind, id, _ = strings.Cut(id, "/")
		k.namespace, k.name, _ = strings.Cut(id, "/")
		c.used[k] = false
	}
	for id, now := range s.rulesOf(c.used) {
		was := pin.Rules[id]
		if now.SeparateApprover && !was.SeparateApprover {
			added.SeparateApprover = true
		}
		if now.And(was).Timeout != was.Timeout {
			added = added.And(revision.ApprovalRules{Timeout: now.Timeout})
		}
	}
	return added
}

// rulesOf returns what [Pin.Rules] holds for the keys of a map.
func (s *Set) rulesOf(resources map[key]bool) map[string]revision.ApprovalRules {
	rules := map[string]revision.ApprovalRules{}
	for k := range resources {
		if k.takesRules() {
			rules[k.kind+"/"+k.id()] = s.meantRules(k)
		}
	}
	return rules
}

var (
	comment    = textx.Regexp(`(?m)(^|\s)#.*`)
	plainField = textx.Regexp(`([\w./-]+)["']?\s*:[ \t]*["']?([\w.]*)`)
)

// meantRules returns the rules of every document that may be a resource, however they are spelled or placed.
func (s *Set) meantRules(k key) (rules revision.ApprovalRules) {
	add := func(annotation, value string) {
		switch annotation {
		case annotationSeparateApprover:
			on, err := strconv.ParseBool(value)
			rules = rules.And(revision.ApprovalRules{SeparateApprover: on || err != nil})
		case annotationApprovalTimeout:
			timeout, _ := time.ParseDuration(value) // 0, which is none, if it is no time
			rules = rules.And(revision.ApprovalRules{Timeout: max(timeout, 0).Seconds()})
		}
	}
	if r := s.get(k); r != nil {
		for _, document := range append(slices.Clip(r.rivals), r.Value) {
			findApprovalRules(document, nil, true, func(_ []string, meant string, value yamlfile.Value) { add(meant, value.Scalar()) })
		}
	}
	for _, u := range s.unreadables {
		if !u.mayBe(k) {
			continue
		}
		for _, field := range plainField().FindAllStringSubmatch(comment().ReplaceAllString(u.text, ""), -1) {
			add(meantApprovalRule(field[1], true), field[2])
		}
	}
	return rules
}
