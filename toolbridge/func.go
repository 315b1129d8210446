package toolbridge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/tool"
	"google.golang.org/adk/v2/tool/functiontool"
	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/adkx"
	"github.com/bridle/bridle/runtime/transcript"
)

// Func returns a Go function as a tool. It is an ADK function tool, passed through [FromADK].
//
// A is a struct, from which the schema is inferred: a field is required unless its json tag has omitempty or omitzero,
// and its jsonschema tag describes it. The model reads a string R as it is, any other R as JSON, and an error as a
// failed call. Func panics if A has no schema.
func Func[A, R any](name, description string, run func(context.Context, *Turn, A) (R, error), options ...FuncOption) *Tool {
	return newFunc(name, description, func(ctx agent.Context, arguments A) (R, error) {
		return run(ctx, TurnOf(ctx), arguments)
	}, options...)
}

// A FuncOption changes a tool that [Func] makes.
type FuncOption func(*typedTool)

// AllowMissing calls the function even when required arguments are missing, for one that has its own words for that.
func AllowMissing() FuncOption { return func(t *typedTool) { t.allowMissing = true } }

// EditSchema changes what the model is told of the arguments. They are still checked against their Go type.
func EditSchema(edit func(*jsonschema.Schema)) FuncOption {
	return func(t *typedTool) { t.edits = append(t.edits, edit) }
}

// encodedJSON is a result that ADK passes on as a string. It would round the integers of an object.
type encodedJSON string

// A typedTool declares itself without its ADK function tool, which is built by the first call and so not during a wake.
type typedTool struct {
	name, description string
	allowMissing      bool
	edits             []func(*jsonschema.Schema)
	inferred          *jsonschema.Schema
	declared          transcript.JSON
	function          func() (tool.Tool, error)
}

func newFunc[A, R any](name, description string, run func(agent.Context, A) (R, error), options ...FuncOption) *Tool {
	t := &typedTool{name: name, description: description}
	for _, option := range options {
		option(t)
	}
	handler := func(ctx agent.Context, arguments A) (any, error) {
		result, err := run(ctx, arguments)
		if err != nil {
			return nil, functionError{err}
		}
		if text, ok := any(result).(string); ok {
			return text, nil
		}
		data, err := encode(result)
		if err != nil {
			return nil, functionError{fmt.Errorf("the tool ran, but its result is not JSON: %w", err)}
		}
		return encodedJSON(data), nil
	}
	t.function = sync.OnceValues(func() (tool.Tool, error) {
		return functiontool.New(functiontool.Config{Name: name, Description: description, InputSchema: t.checked()}, handler)
	})
	if err := t.declare(reflect.TypeFor[A]()); err != nil {
		panic(fmt.Sprintf("toolbridge.Func %q: %v", name, err))
	}
	adapted, _ := FromADK(t) // it refuses no typedTool
	return adapted
}

// A functionError comes from the function, and not from ADK's check of the arguments.
type functionError struct{ error }

func (t *typedTool) Name() string        { return t.name }
func (t *typedTool) Description() string { return t.description }
func (t *typedTool) IsLongRunning() bool { return false }

func (t *typedTool) Declaration() *genai.FunctionDeclaration {
	return &genai.FunctionDeclaration{Name: t.name, Description: t.description, ParametersJsonSchema: t.declared}
}

func (t *typedTool) Run(ctx agent.Context, args any) (map[string]any, error) {
	arguments, _ := args.(map[string]any)
	// ADK matches names in any case, so an argument that a person overlooked could replace one that they approved.
	maps.DeleteFunc(arguments, func(name string, _ any) bool { return t.inferred.Properties[name] == nil })
	for _, name := range t.inferred.Required {
		if arguments[name] == nil && !t.allowMissing {
			return nil, fmt.Errorf("%s is required", name)
		}
	}
	function, err := t.function()
	if err != nil {
		return nil, err
	}
	response, err := function.(functionTool).Run(ctx, arguments)
	if err == nil || errors.As(err, new(functionError)) || panicMessage(err) != "" {
		return response, err
	}
	return nil, fmt.Errorf("invalid arguments: %w", err)
}

// An inference is the schema of a type, which must not be changed, and its text.
type inference struct {
	schema *jsonschema.Schema
	text   transcript.JSON
}

var inferences sync.Map // reflect.Type to inference

func infer(arguments reflect.Type) (inference, error) {
	if known, found := inferences.Load(arguments); found {
		return known.(inference), nil
	}
	if arguments.Kind() != reflect.Struct {
		return inference{}, fmt.Errorf("the arguments must be a struct, not %v", arguments)
	}
	schema, err := jsonschema.ForType(arguments, nil)
	if err != nil {
		return inference{}, err
	}
	// Not every provider takes a list of types, a closed object, or an object without properties.
	walk(schema, func(s *jsonschema.Schema) {
		if len(s.Types) == 2 && s.Types[0] == "null" {
			s.Type, s.Types = s.Types[1], nil
		}
		if s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil {
			s.AdditionalProperties = nil
		}
	})
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	text, err := adkx.Marshal(schema)
	if err == nil {
		inferences.Store(arguments, inference{schema, text})
	}
	return inference{schema, text}, err
}

func (t *typedTool) declare(arguments reflect.Type) error {
	inferred, err := infer(arguments)
	t.inferred, t.declared = inferred.schema, inferred.text
	if err != nil || t.edits == nil {
		return err
	}
	edited := t.inferred.CloneSchemas()
	for _, edit := range t.edits {
		edit(edited)
	}
	t.declared, err = adkx.Marshal(edited)
	return err
}

// checked returns the schema that ADK holds the arguments to. Models send null for what they leave out.
func (t *typedTool) checked() *jsonschema.Schema {
	schema := t.inferred.CloneSchemas()
	walk(schema, func(s *jsonschema.Schema) {
		if t.allowMissing {
			s.Required = nil
		}
		for name, property := range s.Properties {
			if property.Type != "" && !slices.Contains(s.Required, name) {
				property.Type, property.Types = "", []string{property.Type, "null"}
			}
		}
	})
	return schema
}

// walk visits an inferred schema and those inside it.
func walk(s *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	if s == nil {
		return
	}
	visit(s)
	walk(s.Items, visit)
	walk(s.AdditionalProperties, visit)
	for _, property := range s.Properties {
		walk(property, visit)
	}
}
