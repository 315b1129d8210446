package wire_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestRepairSchema(t *testing.T) {
	const bare = `{"type":"object","properties":{}}`
	const sound = `{"type":"object","properties":{"z":{"type":["string","null"]},"required":{"maximum":9007199254740993},"r":{"$ref":"#/$defs/r"}},"additionalProperties":true}`
	for schema, want := range map[string]string{
		"": bare, "null": bare, `{"type":`: bare, `{"type":"object","properties":null,"required":null}`: bare, sound: sound,
		`{"properties":{"a":{"type":"array"},"b":true,"c":{"required":true}}}`:                                  `{"properties":{"a":{"type":"array","items":{}},"b":{},"c":{}},"type":"object"}`,
		`{"oneOf":[{"properties":{"a":{}}},{"$ref":"#/$defs/b"}],"$defs":{"b":{"properties":{"a":{},"b":{}}}}}`: `{"$defs":{"b":{"properties":{"a":{},"b":{}}}},"type":"object","properties":{"a":{},"b":{}}}`,
	} {
		if got := wire.RepairSchema(transcript.JSON(schema)); string(got) != want {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}

func TestInlineRefs(t *testing.T) {
	const defs = `"$defs":{"node":{"type":"object","description":"a node","properties":{"next":{"$ref":"#/$defs/node"}}}}}`
	const want = `{"properties":{"n":{"description":"mine","type":"object","properties":{"next":{"$ref":"#/$defs/node"}}}},` + defs
	if got := wire.InlineRefs(transcript.JSON(`{"properties":{"n":{"$ref":"#/$defs/node","description":"mine"}},` + defs)); string(got) != want {
		t.Errorf("got %s", got)
	}

	var doubling []string
	for i := range 30 {
		doubling = append(doubling, fmt.Sprintf(`"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	got := wire.InlineRefs(transcript.JSON(`{"properties":{"a":{"$ref":"#/$defs/d0"}},"$defs":{` + strings.Join(doubling, ",") + `}}`))
	if len(got) > 70<<10 || !json.Valid(got) {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestIsClosed(t *testing.T) {
	object := func(property, required string) transcript.JSON {
		return transcript.JSON(`{"type":"object","properties":{"a":` + property + `},"required":[` + required + `],"additionalProperties":false}`)
	}
	if schema := object(`{"type":"array","items":{"type":"string"}}`, `"a"`); !wire.IsClosed(schema) {
		t.Errorf("%s is closed", schema)
	}
	for _, schema := range []transcript.JSON{object(`{"type":"string"}`, ""), object(`{"type":"object"}`, `"a"`), object(`{}`, `"a"`)} {
		if wire.IsClosed(schema) {
			t.Errorf("%s is open", schema)
		}
	}
}

func FuzzRepairSchema(f *testing.F) {
	f.Add(`{"anyOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"properties":{"b":{"type":"array","items":[true,{"$ref":"#/$defs/a"}]}}}}}`)
	f.Fuzz(func(t *testing.T, schema string) {
		repaired := wire.RepairSchema(transcript.JSON(schema))
		if inlined := wire.InlineRefs(repaired); !json.Valid(repaired) || !json.Valid(inlined) {
			t.Fatalf("got %s and %s", repaired, inlined)
		}
	})
}
