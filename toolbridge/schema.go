package toolbridge

import (
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bridle/bridle/runtime/transcript"
)

// SchemaOf returns the schema that [Func] would declare for arguments of type A, for a tool that runs in another way.
// It panics if A has no schema.
func SchemaOf[A any](edits ...func(*jsonschema.Schema)) transcript.JSON {
	t := &typedTool{edits: edits}
	if err := t.declare(reflect.TypeFor[A]()); err != nil {
		panic(fmt.Sprintf("toolbridge.SchemaOf: %v", err))
	}
	return t.declared
}
