package adkx

import (
	stdjson "encoding/json"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"google.golang.org/genai"
)

// exactDigits is how many digits a float64 always keeps.
const exactDigits = 15

var keepLongIntegers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, value *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	number, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if len(number) > exactDigits && !strings.ContainsAny(string(number), ".eE") {
		*value = stdjson.Number(number)
		return nil
	}
	*value, err = stdjson.Number(number).Float64()
	return err
}))

// Object decodes a JSON object. Numbers are float64, as ADK has them, but an integer that might be rounded is a json.Number.
func Object(data []byte) (map[string]any, error) {
	var object map[string]any
	err := json.Unmarshal(data, &object, keepLongIntegers, jsontext.AllowInvalidUTF8(true))
	return object, err
}

// Marshal encodes an ADK value as encoding/json does, but leaves <, > and & as they are.
func Marshal(value any) ([]byte, error) {
	var out strings.Builder
	encoder := stdjson.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return []byte(strings.TrimSuffix(out.String(), "\n")), err
}

// Schema returns the JSON Schema of a function's arguments.
func Schema(declaration *genai.FunctionDeclaration) ([]byte, error) {
	if declaration.ParametersJsonSchema != nil {
		return Marshal(declaration.ParametersJsonSchema)
	}
	if declaration.Parameters == nil {
		return Marshal(&jsonschema.Schema{Type: "object"})
	}
	return Marshal(fromOpenAPI(declaration.Parameters))
}

// fromOpenAPI converts genai's own dialect, which has types in capitals and "nullable".
func fromOpenAPI(from *genai.Schema) *jsonschema.Schema {
	if from == nil {
		return nil
	}
	count := func(n *int64) *int {
		if n == nil {
			return nil
		}
		return new(int(*n))
	}
	to := &jsonschema.Schema{
		Title: from.Title, Description: from.Description, Format: from.Format, Pattern: from.Pattern,
		Required: from.Required, Items: fromOpenAPI(from.Items), Minimum: from.Minimum, Maximum: from.Maximum,
		MinItems: count(from.MinItems), MaxItems: count(from.MaxItems), MinLength: count(from.MinLength), MaxLength: count(from.MaxLength),
		MinProperties: count(from.MinProperties), MaxProperties: count(from.MaxProperties), PropertyOrder: from.PropertyOrdering,
	}
	switch name := strings.ToLower(string(from.Type)); {
	case from.Type == "" || from.Type == genai.TypeUnspecified:
	case from.Nullable != nil && *from.Nullable:
		to.Types = []string{name, "null"}
	default:
		to.Type = name
	}
	if from.Default != nil {
		to.Extra = map[string]any{"default": from.Default}
	}
	for _, value := range from.Enum {
		if from.Type == genai.TypeInteger || from.Type == genai.TypeNumber {
			to.Enum = append(to.Enum, stdjson.Number(value))
		} else {
			to.Enum = append(to.Enum, value)
		}
	}
	for _, choice := range from.AnyOf {
		to.AnyOf = append(to.AnyOf, fromOpenAPI(choice))
	}
	if from.Properties != nil {
		to.Properties = map[string]*jsonschema.Schema{}
	}
	for name, property := range from.Properties {
		to.Properties[name] = fromOpenAPI(property)
	}
	return to
}
