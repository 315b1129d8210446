package yamlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/textx"
)

func (d *decoder) reportUnknown(s *shape, path, key string, value Value) {
	hint := s.hint(key)
	meant := d.meantRestriction(s, key)
	if meant == "" && hint != "" { // A misspelled block takes the restrictions in it along.
		meant = d.restrictionIn(value)
	}
	switch {
	case meant == "":
		d.report(value, Warning, path, "has an unknown field %.64q%s", key, hint)
	case meant == key && hint == "":
		d.report(value, Error, path, "has an unknown field %q, which would restrict nothing here; move it or remove it", key)
	default:
		hint = cmp.Or(hint, fmt.Sprintf(" (did you mean %q?)", meant))
		d.report(value, Error, path, "has an unknown field %.64q%s; as written, %s would not apply", key, hint, meant)
	}
}

// meantRestriction returns the restricting field that an unknown key of s may have been meant as, or "".
func (d *decoder) meantRestriction(s *shape, key string) string {
	for i, field := range s.fields {
		if stems, ok := field.Tag.Lookup("restricts"); ok && textx.Resembles(key, s.keys[i], strings.Split(stems, "|")...) {
			return s.keys[i]
		}
	}
	if d.restricting == nil {
		d.restricting = appendRestrictions([]string{}, d.root)
	}
	if i := slices.IndexFunc(d.restricting, func(known string) bool { return textx.Resembles(key, known) }); i >= 0 {
		return d.restricting[i]
	}
	return ""
}

// restrictionIn returns a restricting field that is set anywhere in v, or "".
func (d *decoder) restrictionIn(v Value) (found string) {
	for key, field := range v.Fields() {
		found = cmp.Or(d.meantRestriction(&shape{}, key), d.restrictionIn(field))
		if found != "" {
			return found
		}
	}
	for _, item := range v.Items() {
		found = d.restrictionIn(item)
		if found != "" {
			return found
		}
	}
	return ""
}

// appendRestrictions adds the keys of the restricting fields in v's type, which does not contain itself.
func appendRestrictions(keys []string, v reflect.Value) []string {
	switch v.Kind() {
	case reflect.Interface:
		return appendRestrictions(keys, v.Elem())
	case reflect.Pointer, reflect.Slice:
		return appendRestrictions(keys, reflect.Zero(v.Type().Elem()))
	case reflect.Struct:
		s := shapeOf(v.Type())
		for i, field := range s.fields {
			if _, ok := field.Tag.Lookup("restricts"); ok {
				keys = append(keys, s.keys[i])
			}
			keys = appendRestrictions(keys, v.FieldByIndex(field.Index))
		}
	}
	return keys
}

// hint names the field that key was meant to be: the same key one level down, or else a similar one here.
func (s *shape) hint(key string) string {
	for i, field := range s.fields {
		t := field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() == reflect.Struct && slices.Contains(shapeOf(t).keys, key) {
			return fmt.Sprintf(" (did you mean %q?)", s.keys[i]+"."+key)
		}
	}
	return textx.Hint(key, s.keys)
}
