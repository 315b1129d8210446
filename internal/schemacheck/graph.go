package schemacheck

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A target says to what a subschema applies.
type target int

const (
	nothing        target = iota // a definition
	itself                       // the same value
	namedMember                  // one member of an object
	unnamedMembers               // those that "properties" lacks
	allMembers
	memberNames
	allItems
)

// A node is a subschema, with the references that the validator keeps to itself.
type node struct {
	*jsonschema.Schema
	path       string
	base       string // the path of the nearest $id, against which references are read
	edges      []edge
	properties map[string]*node
	expansion  int
}

type edge struct {
	to     *node
	target target
	choice bool // validation goes on if the subschema fails
}

type graph struct {
	nodes     []*node          // the root first
	byPath    map[string]*node // also by base and anchor
	byID      map[string]*node
	pathBytes int
}

func newGraph(root *jsonschema.Schema) (*graph, error) {
	g := &graph{byPath: map[string]*node{}, byID: map[string]*node{}}
	g.add(root, "#", "#")
	if g.pathBytes > maxPathBytes {
		return nil, fmt.Errorf("the paths of its subschemas are together longer than the limit of %d MiB", maxPathBytes>>20)
	}
	for _, n := range g.nodes {
		if n.DynamicRef != "" {
			return nil, fmt.Errorf("%.200s has a $dynamicRef; use $ref", n.path)
		}
		if n.Ref == "" {
			continue
		}
		to := g.resolve(n)
		if to == nil {
			return nil, fmt.Errorf("$ref %.200q names nothing in the schema; write it as #/$defs/NAME", n.Ref)
		}
		n.edges = append(n.edges, edge{to: to, target: itself})
	}
	return g, nil
}

func (g *graph) resolve(from *node) *node {
	id, fragment, _ := strings.Cut(from.Ref, "#")
	fragment, err := url.PathUnescape(fragment)
	base := from.base
	if id != "" {
		if g.byID[id] == nil {
			return nil
		}
		base = g.byID[id].path
	}
	switch {
	case err != nil:
		return nil
	case fragment == "" || fragment[0] == '/':
		return g.byPath[base+fragment]
	}
	return g.byPath[base+"#"+fragment]
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

func (g *graph) add(s *jsonschema.Schema, path, base string) *node {
	g.pathBytes += len(path)
	anchors := []string{s.Anchor, s.DynamicAnchor}
	id, anchor, _ := strings.Cut(s.ID, "#")
	if id != "" {
		base = path
	}
	n := &node{Schema: s, path: path, base: base, properties: map[string]*node{}}
	g.nodes, g.byPath[path], g.byID[id] = append(g.nodes, n), n, n
	for _, name := range append(anchors, anchor) {
		g.byPath[base+"#"+name] = n
	}
	one := func(keyword string, child *jsonschema.Schema, applies target, choice bool) *node {
		if child == nil || g.pathBytes > maxPathBytes {
			return nil
		}
		to := g.add(child, path+"/"+keyword, base)
		if applies != nothing && applies != namedMember {
			n.edges = append(n.edges, edge{to, applies, choice})
		}
		return to
	}
	list := func(keyword string, children []*jsonschema.Schema, applies target, choice bool) {
		for i, child := range children {
			one(keyword+"/"+strconv.Itoa(i), child, applies, choice)
		}
	}
	table := func(keyword string, children map[string]*jsonschema.Schema, applies target) {
		for _, name := range slices.Sorted(maps.Keys(children)) {
			to := one(keyword+"/"+escapePointer.Replace(name), children[name], applies, false)
			if applies == namedMember {
				n.properties[name] = to
			}
		}
	}
	table("$defs", s.Defs, nothing)
	table("definitions", s.Definitions, nothing)
	one("contentSchema", s.ContentSchema, nothing, false)

	list("allOf", s.AllOf, itself, false)
	list("anyOf", s.AnyOf, itself, true)
	list("oneOf", s.OneOf, itself, true)
	one("not", s.Not, itself, true)
	one("if", s.If, itself, true)
	one("then", s.Then, itself, false)
	one("else", s.Else, itself, false)
	table("dependentSchemas", s.DependentSchemas, itself)
	table("dependencies", s.DependencySchemas, itself)

	table("properties", s.Properties, namedMember)
	table("patternProperties", s.PatternProperties, allMembers)
	one("additionalProperties", s.AdditionalProperties, unnamedMembers, false)
	one("unevaluatedProperties", s.UnevaluatedProperties, unnamedMembers, false)
	one("propertyNames", s.PropertyNames, memberNames, false)

	one("items", s.Items, allItems, false)
	list("items", s.ItemsArray, allItems, false)
	list("prefixItems", s.PrefixItems, allItems, false)
	one("additionalItems", s.AdditionalItems, allItems, false)
	one("unevaluatedItems", s.UnevaluatedItems, allItems, false)
	one("contains", s.Contains, allItems, true)
	return n
}
