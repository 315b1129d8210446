package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An object is a JSON object that keeps its order, which models follow when they write arguments.
type object []member

type member struct{ name, value gjson.Result }

func members(value gjson.Result) object {
	var o object
	if value.IsObject() {
		for name, value := range value.ForEach {
			o = append(o, member{name, value})
		}
	}
	return o
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name.Str == name })
}

func (o object) get(name string) gjson.Result {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return gjson.Result{}
}

func (o *object) set(keyword, raw string) {
	if i := o.index(keyword); i >= 0 {
		(*o)[i].value = gjson.Parse(raw)
		return
	}
	*o = append(*o, member{gjson.Parse(`"` + keyword + `"`), gjson.Parse(raw)})
}

func (o object) String() string {
	pairs := make([]string, len(o))
	for i, m := range o {
		pairs[i] = m.name.Raw + ":" + m.value.Raw
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

// rewrite returns an object or array with each value replaced by what change returns, or dropped for "".
// It allocates only if something changes: most schemas are sound, and all are read each time a process wakes.
func rewrite(container gjson.Result, change func(member) string) string {
	var changes map[int]string
	i := 0
	container.ForEach(func(name, value gjson.Result) bool {
		if changed := change(member{name, value}); changed != value.Raw {
			if changes == nil {
				changes = map[int]string{}
			}
			changes[i] = changed
		}
		i++
		return true
	})
	if changes == nil {
		return container.Raw
	}
	var items []string
	i = 0
	for name, value := range container.ForEach {
		item, changed := changes[i]
		i++
		if !changed {
			item = value.Raw
		} else if item == "" {
			continue
		}
		if container.IsObject() {
			item = name.Raw + ":" + item
		}
		items = append(items, item)
	}
	if container.IsObject() {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}
