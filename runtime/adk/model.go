package adk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	adkmodel "google.golang.org/adk/v2/model"
	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/adkx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// Model returns an ADK model as one for runtime.Options.Models. It makes one attempt: wrap it in model.WithRetries
// for more. The revision's model settings, such as its temperature and key, do not reach it.
func Model(llm adkmodel.LLM) model.Model { return adkModel{llm} }

type adkModel struct{ llm adkmodel.LLM }

// format marks the replies whose signatures this model can take back.
func (m adkModel) format() string { return "adk/" + m.llm.Name() }

func (m adkModel) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	converted, err := m.request(request)
	if err != nil {
		return nil, err
	}
	reply := &transcript.Reply{Format: m.format(), Model: m.llm.Name()}
	var parts []*genai.Part
	whole := false
	for response, err := range m.llm.GenerateContent(ctx, converted, request.Stream) {
		if err != nil {
			return nil, providerError(err)
		}
		if err := readStatus(reply, response); err != nil {
			return nil, err
		}
		if !response.Partial {
			whole = true
			parts = append(parts, partsOf(response.Content)...)
			continue
		}
		whole = false
		for _, part := range partsOf(response.Content) {
			if part.Thought {
				stream(model.Delta{Reasoning: part.Text})
			} else if part.Text != "" {
				stream(model.Delta{Text: part.Text})
			}
		}
	}
	if !whole {
		return nil, model.ErrCutShort
	}
	return reply, readParts(reply, parts)
}

// providerError lets the runtime tell throttling and a full context from other failures.
func providerError(err error) error {
	if failure, ok := errors.AsType[genai.APIError](err); ok {
		return &model.ProviderError{Status: failure.Code, Code: failure.Status, Message: failure.Message}
	}
	return err
}

func readStatus(reply *transcript.Reply, response *adkmodel.LLMResponse) error {
	if usage := response.UsageMetadata; usage != nil {
		reply.Usage = transcript.Usage{
			Input: int(usage.PromptTokenCount), CachedInput: int(usage.CachedContentTokenCount),
			Output: int(usage.CandidatesTokenCount + usage.ThoughtsTokenCount), Reasoning: int(usage.ThoughtsTokenCount),
		}
	}
	switch response.FinishReason {
	case genai.FinishReasonMaxTokens:
		reply.Finish = transcript.FinishLength
	case genai.FinishReasonSafety, genai.FinishReasonRecitation, genai.FinishReasonBlocklist, genai.FinishReasonProhibitedContent, genai.FinishReasonSPII:
		reply.Finish = transcript.FinishFiltered
	default:
		if response.ErrorCode != "" || response.ErrorMessage != "" {
			return &model.ProviderError{Code: response.ErrorCode, Message: response.ErrorMessage}
		}
	}
	return nil
}

// readParts fills in a reply. Its Opaque holds the parts other than calls if one is signed, and a call's holds its signature.
func readParts(reply *transcript.Reply, parts []*genai.Part) (err error) {
	var said []*genai.Part
	for _, part := range parts {
		switch {
		case part.FunctionCall != nil:
			call, err := fromFunctionCall(part.FunctionCall)
			if err != nil {
				return err
			}
			if part.ThoughtSignature != nil {
				call.Opaque, _ = json.Marshal(part.ThoughtSignature) // bytes always encode
			}
			reply.Calls = append(reply.Calls, call)
			continue
		case part.InlineData != nil, part.FileData != nil, part.ExecutableCode != nil, part.CodeExecutionResult != nil:
			return fmt.Errorf("%w: the model's reply holds a file or code to run, and Bridle takes only text and calls", errors.ErrUnsupported)
		case part.Thought:
			reply.Reasoning += part.Text
		default:
			reply.Text += part.Text
		}
		said = append(said, part)
	}
	if slices.ContainsFunc(said, func(part *genai.Part) bool { return part.ThoughtSignature != nil }) {
		reply.Opaque, err = json.Marshal(said)
	}
	return err
}

// request builds every content anew, since ADK's models change what they are given.
func (m adkModel) request(request *model.Request) (*adkmodel.LLMRequest, error) {
	config := &genai.GenerateContentConfig{}
	if request.System != "" {
		config.SystemInstruction = genai.NewContentFromText(request.System, genai.RoleUser)
	}
	if request.Output != nil {
		schema, err := adkx.Object(request.Output)
		if err != nil {
			return nil, fmt.Errorf("the output schema: %w", err)
		}
		config.ResponseMIMEType, config.ResponseJsonSchema = "application/json", schema
	}
	if request.Tools != nil && len(request.Tools.Specs) > 0 {
		functions := &genai.Tool{}
		for _, spec := range request.Tools.Specs {
			declaration := &genai.FunctionDeclaration{Name: spec.Name, Description: spec.Description}
			if len(spec.Schema) > 0 {
				schema, err := adkx.Object(spec.Schema)
				if err != nil {
					return nil, fmt.Errorf("the schema of %s: %w", spec.Name, err)
				}
				declaration.ParametersJsonSchema = schema
			}
			functions.FunctionDeclarations = append(functions.FunctionDeclarations, declaration)
		}
		config.Tools = []*genai.Tool{functions}
	}
	converted := &adkmodel.LLMRequest{Model: m.llm.Name(), Config: config}
	for _, message := range request.Messages {
		content, err := m.content(message)
		if err != nil {
			return nil, err
		}
		// The responses to one reply's calls must share a content.
		switch last := len(converted.Contents) - 1; {
		case len(content.Parts) == 0:
		case message.Result != nil && last >= 0 && converted.Contents[last].Role == genai.RoleUser:
			converted.Contents[last].Parts = append(converted.Contents[last].Parts, content.Parts...)
		default:
			converted.Contents = append(converted.Contents, content)
		}
	}
	return converted, nil
}

func (m adkModel) content(message *model.Message) (*genai.Content, error) {
	if message.Reply != nil {
		return m.replyContent(message.Reply)
	}
	content := &genai.Content{Role: genai.RoleUser}
	parts := message.User
	if result := message.Result; result != nil {
		text := transcript.Join(result.Parts)
		response := map[string]any{"result": text}
		if result.Status != transcript.StatusOK {
			response = map[string]any{"error": text}
		}
		content.Parts = []*genai.Part{{FunctionResponse: &genai.FunctionResponse{ID: result.CallID, Name: result.Name, Response: response}}}
		parts = slices.DeleteFunc(slices.Clone(result.Parts), func(part transcript.Part) bool { return !part.IsFile() })
	}
	for _, part := range parts {
		content.Parts = append(content.Parts, adkx.Part(part))
	}
	return content, nil
}

func (m adkModel) replyContent(reply *transcript.Reply) (*genai.Content, error) {
	content := &genai.Content{Role: genai.RoleModel}
	own := reply.Format == m.format()
	if own && reply.Opaque != nil {
		if err := json.Unmarshal(reply.Opaque, &content.Parts); err != nil {
			return nil, fmt.Errorf("a stored reply: %w", err)
		}
	} else if reply.Text != "" {
		content.Parts = []*genai.Part{{Text: reply.Text}}
	}
	for _, call := range reply.Calls {
		part := &genai.Part{FunctionCall: toFunctionCall(call)}
		if own && call.Opaque != nil {
			if err := json.Unmarshal(call.Opaque, &part.ThoughtSignature); err != nil {
				return nil, fmt.Errorf("a stored call: %w", err)
			}
		}
		content.Parts = append(content.Parts, part)
	}
	return content, nil
}
