package adk

import (
	"crypto/sha256"
	"fmt"

	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/adkx"
	"github.com/bridle/bridle/runtime/transcript"
)

// fromGenai returns the text and files of a content.
func fromGenai(content *genai.Content) (parts []transcript.Part) {
	for _, part := range partsOf(content) {
		switch {
		case part.InlineData != nil:
			parts = append(parts, transcript.Part{Bytes: part.InlineData.Data, MediaType: part.InlineData.MIMEType, Name: part.InlineData.DisplayName})
		case part.FileData != nil:
			parts = append(parts, transcript.Part{URL: part.FileData.FileURI, MediaType: part.FileData.MIMEType, Name: part.FileData.DisplayName})
		case part.Text != "" && !part.Thought:
			parts = append(parts, transcript.Part{Text: part.Text})
		}
	}
	return parts
}

func toFunctionCall(call transcript.Call) *genai.FunctionCall {
	object, _ := call.Object()
	arguments, _ := adkx.Object(object) // arguments that are no object are shown as none
	return &genai.FunctionCall{ID: call.ID, Name: call.Name, Args: arguments}
}

func fromFunctionCall(call *genai.FunctionCall) (transcript.Call, error) {
	if call.Args == nil {
		return transcript.Call{ID: call.ID, Name: call.Name, Arguments: "{}"}, nil
	}
	arguments, err := adkx.Marshal(call.Args)
	return transcript.Call{ID: call.ID, Name: call.Name, Arguments: string(arguments)}, err
}

// digest names a list of ids in a way that is safe in a key.
func digest(ids ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", ids))
	return fmt.Sprintf("%x", sum[:16])
}
