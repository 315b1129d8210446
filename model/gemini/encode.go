package gemini

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/genai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	format = "gemini"
	// unsigned is the signature that Google gives for a call which Gemini did not make.
	unsigned = "skip_thought_signature_validator"
)

// A part is a part of a reply. A genai.Part would round the numbers in a call's arguments, and leave out the
// empty text that carries a last signature.
type part struct {
	Text      *string `json:"text,omitzero"`
	Thought   bool    `json:"thought,omitzero"`
	Call      *call   `json:"functionCall,omitzero"`
	Signature string  `json:"thoughtSignature,omitzero"`
}

type call struct {
	ID   string          `json:"id,omitzero"`
	Name string          `json:"name"`
	Args transcript.JSON `json:"args"`
}

func (c *client) dialect() blocks.Dialect[wire.JSON] {
	return blocks.Dialect[wire.JSON]{
		Format: format, Key: fmt.Sprint(format, c.early, c.vertex),
		ResultsAlone: true, // the turn after calls must have one part for each call
		User:         encodeUser, Result: c.encodeResult, Reply: c.encodeReply,
	}
}

// body encodes the settings anew, and points at the tools and messages, which are encoded only once.
func (c *client) body(request *model.Request, turns []blocks.Turn[wire.JSON]) wire.Body {
	config := c.settings
	if request.Output != nil {
		config.ResponseMIMEType, config.ResponseJsonSchema = "application/json", request.Output
	}
	body := wire.Body{[]byte(`{"generationConfig":`), encode(&config), c.system.Encode(request.System, encodeSystem)}
	if tools := blocks.Tools(request.Tools, format, encodeTool); len(tools) > 0 {
		body = append(body, []byte(`,"tools":[{"functionDeclarations":[`)).Join(tools)
		body = append(body, []byte("]}]"))
	}
	body = blocks.AppendTurns(append(body, []byte(`,"contents":`)), turns, `{"role":"user","parts":[`, `{"role":"model","parts":[`)
	return append(body, []byte("}"))
}

func encodeSystem(text string) wire.JSON {
	return append(wire.JSON(`,"systemInstruction":`), encode(genai.NewContentFromText(text, genai.RoleUser))...)
}

// encodeTool does not use Parameters, a subset of OpenAPI that refuses most MCP servers' schemas.
func encodeTool(spec *transcript.ToolSpec) wire.JSON {
	return encode(&genai.FunctionDeclaration{Name: spec.Name, Description: spec.Description, ParametersJsonSchema: wire.RepairSchema(spec.Schema)})
}

// encode uses encoding/json, for which the SDK's struct tags are written. Text and valid JSON cannot fail to encode.
func encode(value any) wire.JSON {
	encoded, _ := json.Marshal(value)
	return encoded
}

// isMedia accepts no gs:// address, which would be read with the agent's rights and not the sender's.
func isMedia(part transcript.Part) bool {
	if len(part.Bytes) == 0 && !strings.HasPrefix(part.URL, "https://") {
		return false
	}
	switch mediaType := wire.MediaType(part); mediaType {
	case "image/png", "image/jpeg", "image/webp", "image/heic", "image/heif", "application/pdf":
		return true
	default:
		return strings.HasPrefix(mediaType, "audio/") || strings.HasPrefix(mediaType, "video/")
	}
}

// fitsResult reports whether a functionResponse can hold a file.
func fitsResult(file transcript.Part) bool {
	return len(file.Bytes) > 0 && (wire.IsImage(file) || wire.IsPDF(file))
}

func encodeUser(parts []transcript.Part) []wire.JSON {
	var list []wire.JSON
	for _, part := range parts {
		switch {
		case !isMedia(part):
			if text := wire.AsText(part); text != "" {
				list = append(list, encode(genai.NewPartFromText(text)))
			}
		case len(part.Bytes) == 0:
			list = append(list, encode(genai.NewPartFromURI(part.URL, wire.MediaType(part))))
		default:
			list = append(list, encode(genai.NewPartFromBytes(part.Bytes, wire.MediaType(part))))
		}
	}
	if list == nil {
		return encodeUser(transcript.Text(blocks.Nothing))
	}
	return list
}

func (c *client) encodeResult(result *transcript.Result) (list, later []wire.JSON) {
	text, files := wire.SplitParts(result.Parts, isMedia)
	key := "output"
	if result.Status != transcript.StatusOK {
		key = "error"
	}
	// The text stays a string even if it is JSON, in which Gemini would take "$ref" to name a file.
	response := &genai.FunctionResponse{Response: map[string]any{key: text}}
	response.ID, response.Name = c.pair(result.CallID, result.Name)
	var outside []transcript.Part
	for _, file := range files {
		if c.early || !fitsResult(file) {
			outside = append(outside, file)
		} else {
			response.Parts = append(response.Parts, genai.NewFunctionResponsePartFromBytes(file.Bytes, wire.MediaType(file)))
		}
	}
	if outside != nil {
		later = encodeUser(append(transcript.Text("[files from the result of "+result.Name+"]"), outside...))
	}
	return []wire.JSON{encode(&genai.Part{FunctionResponse: response})}, later
}

// pair returns what pairs a call with its result. Vertex AI refuses ids, even its own, and goes by the order.
func (c *client) pair(id, name string) (string, string) {
	if c.vertex {
		id = ""
	}
	return id, cmp.Or(name, "unnamed")
}

func (c *client) encodeReply(reply []blocks.Block) []wire.JSON {
	var list []wire.JSON
	mustSign := !c.early // the first call of a step
	for _, block := range reply {
		p := part{Signature: block.Signature}
		switch {
		case block.Kind == blocks.Call:
			p.Call = &call{Args: blocks.Arguments(block.Call)}
			p.Call.ID, p.Call.Name = c.pair(block.Call.ID, block.Call.Name)
			if mustSign {
				p.Signature, mustSign = cmp.Or(p.Signature, unsigned), false
			}
		case block.Kind == blocks.Text && (block.Text != "" || block.Signature != ""):
			p.Text = &block.Text
		case block.Kind == blocks.Thinking:
			p.Text, p.Thought = &block.Thought, true
		default:
			continue
		}
		list = append(list, encode(p))
	}
	return list
}
