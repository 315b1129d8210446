package schemacheck

import "slices"

// An estimate adds up the validator's work as if every subschema were tried.
type estimate struct{ work int }

// apply reports whether the work stays within the limits. held is how many levels lie between n and the outermost
// choice above it: each of them keeps a copy of n's error.
func (e *estimate) apply(n *node, value any, depth, held int) bool {
	const step = 32
	wrongType := !n.admits(value)
	e.work += step + len(n.Enum)
	if held > 0 {
		message := step + len(n.path) + step*len(n.Enum)
		if _, isText := value.(string); wrongType || isText || n.Enum != nil || n.Const != nil {
			message += size(value)
		}
		e.work += held * message
	}
	if e.work > maxWork || depth > maxDepth {
		return false
	}
	follow := func(to edge, value any) bool {
		if to.choice || held > 0 {
			return e.apply(to.to, value, depth+1, held+1)
		}
		return e.apply(to.to, value, depth+1, 0)
	}
	members, _ := value.(map[string]any)
	items, _ := value.([]any)
	if wrongType && n.Ref == "" { // The validator stops here.
		return true
	}
	for name, member := range members {
		e.work++
		if to := n.properties[name]; to != nil && !follow(edge{to: to}, member) {
			return false
		}
	}
	for _, to := range n.edges {
		if !n.eachTarget(to.target, value, members, items, func(value any) bool { return follow(to, value) }) {
			return false
		}
	}
	return true
}

// eachTarget calls visit with each part of value that a subschema applies to, until it returns false.
func (n *node) eachTarget(applies target, value any, members map[string]any, items []any, visit func(any) bool) bool {
	switch applies {
	case itself:
		return visit(value)
	case allItems:
		return !slices.ContainsFunc(items, func(item any) bool { return !visit(item) })
	}
	for name, member := range members {
		if applies == memberNames {
			member = name
		}
		if (applies != unnamedMembers || n.properties[name] == nil) && !visit(member) {
			return false
		}
	}
	return true
}

// admits is false if n's type rules out an object or array that value is. Other values have nothing below them.
func (n *node) admits(value any) bool {
	var kind string
	switch value.(type) {
	case map[string]any:
		kind = "object"
	case []any:
		kind = "array"
	}
	return kind == "" || n.Type == "" && n.Types == nil || n.Type == kind || slices.Contains(n.Types, kind)
}

// size is roughly how long a value is when an error quotes it.
func size(value any) int {
	total := 8
	switch value := value.(type) {
	case string:
		total += len(value)
	case []any:
		for _, item := range value {
			total += size(item)
		}
	case map[string]any:
		for name, member := range value {
			total += len(name) + size(member)
		}
	}
	return total
}
