package schemacheck_test

import (
	"cmp"
	"testing"

	"github.com/bridle/bridle/internal/schemacheck"
)

func TestRepairOnlyWhereOneReadingIsLeft(t *testing.T) {
	const schema = `{"type":"object","$defs":{"n":{"type":"integer"},"loop":{"anyOf":[{"$ref":"#/$defs/loop"},{"$ref":"#/$defs/loop"}]}},"properties":{
		"names":{"type":"array","items":{"type":"string"}}, "counts":{"type":"array","items":{"$ref":"#/$defs/n"}},
		"n":{"type":"integer"}, "x":{"type":"number"}, "on":{"type":"boolean"}, "text":{"type":"string"}, "free":{},
		"either":{"type":["integer","string"]}, "maybe":{"anyOf":[{"type":"integer"},{"type":"null"}]}, "level":{"enum":[1,2]},
		"port":{"oneOf":[{"type":"integer"},{"type":"string"}]}, "loop":{"$ref":"#/$defs/loop"},
		"pair":{"type":"array","prefixItems":[{"type":"string"}],"items":{"type":"integer"}},
		"a/b":{"type":"object","additionalProperties":{"allOf":[{"type":"boolean"}]}}}}`
	for given, want := range map[string]string{ // empty for no change
		`"{\"n\": \"3\"}"`:                      `{"n": 3}`,
		`{"names":"[\"a\",\"1\"]", "text":"3"}`: `{"names":["a","1"], "text":"3"}`,
		`{"counts":"[\"1\", 2]"}`:               `{"counts":[1, 2]}`,
		`{"n":"9007199254740993","x":"1.50"}`:   `{"n":9007199254740993,"x":1.50}`,
		`{"on":"true","maybe":"null"}`:          `{"on":true,"maybe":null}`,
		`{"level":"2","pair":["1","2"]}`:        `{"level":2,"pair":["1",2]}`,
		`{"a/b":{"1":"false"}}`:                 `{"a/b":{"1":false}}`,
		`{"either":"3","port":"80","free":"1"}`: "",
		`{"unknown":"3","loop":"3"}`:            "",
		`{"n":"3.5","x":"007","on":"yes"}`:      "",
		`{"names":"a","counts":"1","n":"[1]"}`:  "",
		`{"n":"3","n":"4"}`:                     "",
		`{"n":"3"`:                              "",
		`"[1]"`:                                 "",
		``:                                      "",
	} {
		if got := schemacheck.Repair([]byte(schema), given); got != cmp.Or(want, given) {
			t.Errorf("%s became %s", given, got)
		}
	}
	if got := schemacheck.Repair([]byte(`{"$ref":"elsewhere"}`), `{"n":"3"}`); got != `{"n":"3"}` {
		t.Errorf("under an unreadable schema it became %s", got)
	}
}
