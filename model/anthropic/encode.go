package anthropic

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/param"
	"github.com/tidwall/sjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

const format = "anthropic"

func (c *client) dialect() blocks.Dialect[wire.JSON] {
	return blocks.Dialect[wire.JSON]{Format: format, Key: format, User: encodeUser, Result: encodeResult, Reply: encodeReply, Cache: c.cache}
}

// params returns the request without its conversation.
func (c *client) params(request *model.Request) sdk.MessageNewParams {
	params := c.settings
	if !blocks.Blank(request.System) {
		params.System = []sdk.TextBlockParam{{Text: request.System}}
		if !request.NoCache {
			params.System[0].CacheControl = c.breakpoint
		}
	}
	if request.Output != nil {
		// As a map, the schema would lose the order of its properties, which the model follows.
		params.OutputConfig.Format.SetExtraFields(map[string]any{"schema": request.Output})
	}
	return params
}

// conversation returns the members of a request that are encoded only once.
func (c *client) conversation(request *model.Request, turns []blocks.Turn[wire.JSON]) wire.Body {
	var body wire.Body
	if encoded := blocks.Tools(request.Tools, format, encodeTool); len(encoded) > 0 {
		if !request.NoCache {
			encoded = c.cache(slices.Clone(encoded))
		}
		body = append(wire.Body{[]byte(`,"tools":[`)}.Join(encoded), []byte("]"))
	}
	return blocks.AppendTurns(append(body, []byte(`,"messages":`)), turns, `{"role":"user","content":[`, `{"role":"assistant","content":[`)
}

// cache marks the last of a list of tools or blocks. A request has at most four breakpoints, which is the API's limit.
func (c *client) cache(list []wire.JSON) []wire.JSON {
	if !param.IsOmitted(c.breakpoint) {
		last := &list[len(list)-1]
		*last, _ = sjson.SetRawBytes(*last, "cache_control", encode(c.breakpoint)) // fails only for a bad path
	}
	return list
}

// encode is for values of text and valid JSON, which cannot fail to encode.
func encode(value json.Marshaler) wire.JSON {
	encoded, _ := value.MarshalJSON()
	return encoded
}

func encodeTool(spec *transcript.ToolSpec) wire.JSON {
	schema := param.Override[sdk.ToolInputSchemaParam](wire.RepairSchema(spec.Schema))
	return encode(sdk.ToolParam{Name: spec.Name, Description: sdk.String(spec.Description), InputSchema: schema})
}

func isMedia(part transcript.Part) bool { return wire.IsImage(part) || wire.IsPDF(part) }

// content returns at least one block.
func content(parts []transcript.Part) []sdk.ContentBlockParamUnion {
	var list []sdk.ContentBlockParamUnion
	for _, part := range parts {
		switch {
		case !part.IsFile() || !isMedia(part):
			if text := wire.AsText(part); !blocks.Blank(text) {
				list = append(list, sdk.NewTextBlock(text))
			}
		case wire.IsPDF(part):
			document := sdk.NewDocumentBlock(sdk.Base64PDFSourceParam{Data: base64.StdEncoding.EncodeToString(part.Bytes)})
			document.OfDocument.Title = sdk.String(wire.FileName(part, "file.pdf"))
			list = append(list, document)
		case len(part.Bytes) == 0:
			list = append(list, sdk.NewImageBlock(sdk.URLImageSourceParam{URL: part.URL}))
		default:
			list = append(list, sdk.NewImageBlockBase64(wire.MediaType(part), base64.StdEncoding.EncodeToString(part.Bytes)))
		}
	}
	if list == nil {
		return append(list, sdk.NewTextBlock(blocks.Nothing))
	}
	return list
}

func encodeUser(parts []transcript.Part) []wire.JSON {
	var list []wire.JSON
	for _, block := range content(parts) {
		list = append(list, encode(block))
	}
	return list
}

func encodeResult(result *transcript.Result) (list, later []wire.JSON) {
	block := sdk.ToolResultBlockParam{ToolUseID: blocks.Identifier(result.CallID)}
	if result.Status != transcript.StatusOK {
		block.IsError = sdk.Bool(true)
	}
	parts, outside := blocks.SplitFailure(result, isMedia)
	if outside != nil {
		later = encodeUser(outside)
	}
	if text, files := wire.SplitParts(parts, isMedia); len(files) == 0 {
		// The API also takes a string, which unlike a block may be empty, and which every imitator reads.
		block.SetExtraFields(map[string]any{"content": blocks.ResultText(result, text)})
	} else {
		for _, part := range content(parts) {
			block.Content = append(block.Content, sdk.ToolResultBlockParamContentUnion{OfText: part.OfText, OfImage: part.OfImage, OfDocument: part.OfDocument})
		}
	}
	return []wire.JSON{encode(block)}, later
}

func encodeReply(reply []blocks.Block) []wire.JSON {
	var list []wire.JSON
	for _, block := range reply {
		switch call := block.Call; block.Kind {
		case blocks.Text:
			if !blocks.Blank(block.Text) {
				list = append(list, encode(sdk.TextBlockParam{Text: block.Text}))
			}
		case blocks.Thinking:
			list = append(list, encode(sdk.ThinkingBlockParam{Thinking: block.Thought, Signature: block.Signature}))
		case blocks.Redacted:
			list = append(list, encode(sdk.RedactedThinkingBlockParam{Data: block.Signature}))
		case blocks.Call:
			list = append(list, encode(sdk.ToolUseBlockParam{ID: blocks.Identifier(call.ID), Name: blocks.Identifier(call.Name), Input: blocks.Arguments(call)}))
		}
	}
	return list
}
