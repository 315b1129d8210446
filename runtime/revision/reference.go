package revision

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const referencePrefix, referenceSuffix = "__KAGENT_ENV[", "]__"

// Reference returns the string that stands for a variable in a config.
func Reference(variable string) string { return referencePrefix + variable + referenceSuffix }

// Referent returns the variable that text stands for, if the whole of text is a reference.
func Referent(text string) (variable string, ok bool) {
	variable, ok = strings.CutPrefix(text, referencePrefix)
	if ok {
		variable, ok = strings.CutSuffix(variable, referenceSuffix)
	}
	return variable, ok && variable != ""
}

// VariableName joins words into the name of a variable: upper case, with "_" for all but letters and digits.
func VariableName(words ...string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(strings.Join(words, "_")))
}

// Variables lists, in order, the variables that the config refers to.
func (a *Agent) Variables() []string {
	var names []string
	copyConfig(a, func(text string) string {
		if name, ok := Referent(text); ok {
			names = append(names, name)
		}
		return text
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// copyConfig makes a deep copy, passing every string but map keys through replace. Empty lists and maps become nil.
func copyConfig(config *Agent, replace func(string) string) *Agent {
	detach(reflect.ValueOf(&config).Elem(), replace)
	return config
}

// detach turns the shallow copy v into a deep one.
func detach(v reflect.Value, replace func(string) string) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(replace(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			detach(v.Field(i), replace)
		}
	case kind == reflect.Pointer && !v.IsNil():
		fresh := reflect.New(v.Type().Elem())
		fresh.Elem().Set(v.Elem())
		detach(fresh.Elem(), replace)
		v.Set(fresh)
	case kind != reflect.Slice && kind != reflect.Map:
	case v.Len() == 0:
		v.SetZero()
	case kind == reflect.Map:
		fresh := make(map[string]string, v.Len())
		for key, value := range v.Interface().(map[string]string) {
			fresh[key] = replace(value)
		}
		v.Set(reflect.ValueOf(fresh))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes(replaceInJSON(v.Bytes(), replace))
	default:
		fresh := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(fresh, v)
		for i := range fresh.Len() {
			detach(fresh.Index(i), replace)
		}
		v.Set(fresh)
	}
}

// replaceInJSON leaves malformed JSON as it is, for the encoder to refuse.
func replaceInJSON(data []byte, replace func(string) string) []byte {
	var out bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(data)), jsontext.NewEncoder(&out)
	for out.Len() == 0 || decoder.StackDepth() > 0 {
		token, err := decoder.ReadToken()
		if err != nil {
			return bytes.Clone(data)
		}
		if kind, count := decoder.StackIndex(decoder.StackDepth()); token.Kind() == '"' && (kind != '{' || count%2 == 0) {
			token = jsontext.String(replace(token.String()))
		}
		if encoder.WriteToken(token) != nil {
			return bytes.Clone(data)
		}
	}
	return bytes.TrimSpace(out.Bytes())
}
