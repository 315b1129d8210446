package yamlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bridle/bridle/internal/textx"
)

// maxFindings bounds the findings of one Decode. An error past the bound is kept if it is the first.
const maxFindings = 100

// Decode fills the struct that target points to, and returns all that is wrong. An unknown field is a
// warning that names the nearest known one. Messages start with name, and never repeat a free-form value.
//
// A field's key is its yaml tag, and embedded structs are inlined. Other tags state rules:
//
//	yaml:"key,required"  an Error if it is missing or empty
//	yaml:"key,expected"  a Warning if it is missing
//	enum:"a|b"           an Error for any other text
//	min:"1" max:"50"     Invalid for a number, or a list's length, outside these
//	restricts:"a|b"      the field limits what happens, so dropping it is unsafe. An unknown field is an Error if it
//	                     resembles this one, anywhere in target, or stands beside it and has a or b in its name
//
// Besides strings, bools, numbers, structs, pointers, slices and maps, a field may be a time.Duration,
// a json.RawMessage, a Value, or an interface that holds a pointer to any of these.
// A struct that embeds Value gets its own value there, for positions.
func (v Value) Decode(name string, target any) Findings {
	d := decoder{root: reflect.ValueOf(target).Elem()}
	d.decode(v, name, d.root)
	return d.findings
}

type decoder struct {
	root        reflect.Value
	restricting []string // the root's restrictions, once a field is unknown
	findings    Findings
	worst       Severity
}

func (d *decoder) report(at Value, severity Severity, path, format string, args ...any) {
	if len(d.findings) < maxFindings || severity > d.worst {
		d.findings = append(d.findings, at.Finding(severity, "%s %s", cmp.Or(path, "the document"), fmt.Sprintf(format, args...)))
		d.worst = max(d.worst, severity)
	}
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func (d *decoder) decode(v Value, path string, target reflect.Value) {
	if target.Type() == reflect.TypeFor[Value]() {
		target.Set(reflect.ValueOf(v))
		return
	}
	switch kind := target.Kind(); {
	case kind == reflect.Interface:
		d.decode(v, path, target.Elem().Elem())
	case kind == reflect.Struct:
		d.decodeStruct(v, path, target)
	case !v.Exists():
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(v, path, target.Elem())
	case target.Type() == reflect.TypeFor[json.RawMessage]():
		data, err := v.JSON()
		if err != nil {
			d.report(v, Error, path, "%v", err)
		}
		target.SetBytes(data)
	case kind == reflect.Slice && v.is(yaml.SequenceNode):
		items := v.Items()
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode(item, path+"["+strconv.Itoa(i)+"]", target.Index(i))
		}
	case kind == reflect.Slice:
		d.report(v, Error, path, "must be a list")
	case kind == reflect.Map && v.is(yaml.MappingNode):
		target.Set(reflect.MakeMap(target.Type()))
		for key, field := range v.Fields() {
			element := reflect.New(target.Type().Elem()).Elem()
			d.decode(field, join(path, key), element)
			target.SetMapIndex(reflect.ValueOf(key).Convert(target.Type().Key()), element)
		}
	case kind == reflect.Map:
		d.report(v, Error, path, "must be a mapping")
	default:
		if expected := setScalar(v, target); expected != "" {
			d.report(v, Error, path, "must be %s", expected)
		}
	}
}

// setScalar takes a value with or without quotes. If it cannot, it returns what was expected.
func setScalar(v Value, target reflect.Value) (expected string) {
	text := v.Scalar()
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return "a duration such as 30s or 5m"
		}
		target.SetInt(int64(duration))
	case target.Kind() == reflect.Bool:
		// Kubernetes reads YAML 1.1, which has all of these.
		i := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "n", "y"}, strings.ToLower(text))
		if i < 0 {
			return "true or false"
		}
		target.SetBool(i%2 == 1)
	case target.CanInt():
		number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 0, target.Type().Bits())
		if err != nil {
			return "a whole number"
		}
		target.SetInt(number)
	case target.CanFloat():
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return "a number such as 0.5"
		}
		target.SetFloat(number)
	case !v.is(yaml.ScalarNode):
		return "text"
	default:
		target.SetString(text)
	}
	return ""
}

func (d *decoder) decodeStruct(v Value, path string, target reflect.Value) {
	shape := shapeOf(target.Type())
	if shape.self != nil {
		target.FieldByIndex(shape.self).Set(reflect.ValueOf(v))
	}
	if v.Exists() && !v.is(yaml.MappingNode) {
		d.report(v, Error, path, "must be a mapping with fields such as %s", strings.Join(shape.keys[:min(3, len(shape.keys))], ", "))
		return
	}
	for key, value := range v.Fields() {
		if i := slices.Index(shape.keys, key); i >= 0 {
			field := target.FieldByIndex(shape.fields[i].Index)
			d.decode(value, join(path, key), field)
			d.checkRules(value, join(path, key), shape.fields[i].Tag, reflect.Indirect(field))
		} else if len(d.findings) < maxFindings || d.worst < Error {
			d.reportUnknown(shape, path, key, value)
		}
	}
	for i, field := range shape.fields {
		_, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if option == "" {
			continue
		}
		if value := v.Field(shape.keys[i]); option == "expected" && !value.Exists() {
			d.report(value, Warning, join(path, shape.keys[i]), "is missing")
		} else if option == "required" && (!value.Exists() || value.is(yaml.ScalarNode) && value.Scalar() == "") {
			d.report(value, Error, join(path, shape.keys[i]), "is missing")
		}
	}
}

func (d *decoder) checkRules(v Value, path string, tag reflect.StructTag, field reflect.Value) {
	if !v.Exists() {
		return
	}
	if enum := tag.Get("enum"); enum != "" && v.Scalar() != "" {
		if choices := strings.Split(enum, "|"); !slices.Contains(choices, v.Scalar()) {
			d.report(v, Error, path, "is %.64q%s; it must be one of %s", v.Scalar(), textx.Hint(v.Scalar(), choices), strings.Join(choices, ", "))
		}
	}
	least, noLeast := strconv.ParseInt(tag.Get("min"), 10, 64)
	most, noMost := strconv.ParseInt(tag.Get("max"), 10, 64)
	switch entries := int64(len(v.node.Content)); {
	case field.CanInt() && noLeast == nil && field.Int() < least:
		d.report(v, Invalid, path, "must be at least %d", least)
	case field.CanInt() && noMost == nil && field.Int() > most:
		d.report(v, Invalid, path, "must be at most %d", most)
	case v.is(yaml.SequenceNode) && noLeast == nil && entries < least:
		d.report(v, Invalid, path, "has %d entries, and needs at least %d", entries, least)
	case noMost == nil && entries > most:
		d.report(v, Invalid, path, "has %d entries; the limit is %d", entries, most)
	}
}

// A shape is the fields of a struct type.
type shape struct {
	keys   []string
	fields []reflect.StructField
	self   []int // the embedded Value
}

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" {
			s.keys, s.fields = append(s.keys, key), append(s.fields, field)
		} else if field.Anonymous && field.Type == reflect.TypeFor[Value]() {
			s.self = field.Index
		}
	}
	shapes.Store(t, s)
	return s
}
