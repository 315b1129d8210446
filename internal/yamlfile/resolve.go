package yamlfile

import "go.yaml.in/yaml/v3"

// A resolver replaces aliases and merge keys by what they stand for, and enforces the limits on the result.
type resolver struct {
	file    string
	offset  int // lines before the document
	aliased int // bytes that aliases have added to the file
	values  int // of the file so far, those of unreadable documents included
	anchors map[*yaml.Node]extent
	problem *Finding
}

// An extent is the size of a node once its aliases are written out.
type extent struct{ bytes, depth int }

func (r *resolver) fail(line int, format string, args ...any) {
	if r.problem == nil {
		r.problem = new(Position{File: r.file, Line: r.offset + line}.Finding(Error, format, args...))
	}
}

func (r *resolver) resolve(place **yaml.Node, depth int) extent {
	const perNode = 8
	node := *place
	line, size := node.Line, extent{bytes: perNode + len(node.Value)}
	if node.Kind == yaml.AliasNode {
		var complete bool
		size, complete = r.anchors[node.Alias]
		r.aliased += size.bytes
		if !complete {
			r.fail(line, "alias *%.64s is inside its own anchor", node.Value)
		} else if r.aliased > MaxAliasBytes {
			r.fail(line, "aliases expand to more than the limit of %d MiB", MaxAliasBytes>>20)
		}
		*place = node.Alias
	}
	if depth+size.depth > MaxDepth {
		r.fail(line, "nested deeper than the limit of %d levels", MaxDepth)
	}
	if r.problem != nil || node.Kind == yaml.AliasNode {
		return size
	}
	node.Line += r.offset
	for i := range node.Content {
		child := r.resolve(&node.Content[i], depth+1)
		if r.problem != nil {
			return size
		}
		size = extent{size.bytes + child.bytes, max(size.depth, child.depth+1)}
	}
	if node.Kind == yaml.MappingNode {
		r.mergeKeys(node)
	}
	if node.Anchor != "" {
		if r.anchors == nil {
			r.anchors = map[*yaml.Node]extent{}
		}
		r.anchors[node] = size
	}
	return size
}

// mergeKeys expands "<<", and refuses keys that are repeated or are not text.
func (r *resolver) mergeKeys(mapping *yaml.Node) {
	var merged []*yaml.Node
	own, lines := mapping.Content[:0], map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			r.fail(key.Line-r.offset, "a key must be text; put a value that starts with {{ in quotes")
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case repeated:
			r.fail(key.Line-r.offset, "key %.64q is already set on line %d", key.Value, first)
		default:
			lines[key.Value], own = key.Line, append(own, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			r.fail(source.Line-r.offset, "<< takes a mapping or a list of mappings")
			return
		}
		for i := 0; i < len(source.Content); i += 2 {
			key := source.Content[i]
			if _, set := lines[key.Value]; !set {
				lines[key.Value], own = key.Line, append(own, key, source.Content[i+1])
			}
		}
	}
	mapping.Content = own
}
