package bedrock

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// documentFormat names the binary documents that Converse reads. Files of text are sent as text.
func documentFormat(file transcript.Part) types.DocumentFormat {
	switch wire.MediaType(file) {
	case "application/pdf":
		return types.DocumentFormatPdf
	case "application/msword":
		return types.DocumentFormatDoc
	case "application/vnd.openxmlformats-officedocument.wordprocessingml.document":
		return types.DocumentFormatDocx
	case "application/vnd.ms-excel":
		return types.DocumentFormatXls
	case "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet":
		return types.DocumentFormatXlsx
	}
	return ""
}

func isMedia(part transcript.Part) bool {
	return len(part.Bytes) > 0 && (wire.IsImage(part) || documentFormat(part) != "")
}

func appendFile(list []types.ContentBlock, file transcript.Part) []types.ContentBlock {
	if wire.IsImage(file) {
		format := types.ImageFormat(strings.TrimPrefix(wire.MediaType(file), "image/"))
		return append(list, &types.ContentBlockMemberImage{Value: types.ImageBlock{Format: format, Source: &types.ImageSourceMemberBytes{Value: file.Bytes}}})
	}
	list = append(list, &types.ContentBlockMemberDocument{Value: types.DocumentBlock{
		Format: documentFormat(file), Source: &types.DocumentSourceMemberBytes{Value: file.Bytes},
	}})
	// A document's name has no dots, so the file's own goes in the text that a document needs.
	return appendText(list, "[the document above is "+wire.FileName(file, "unnamed")+"]")
}

// A documentCount gives documents names that are unique in a request, as Converse requires.
type documentCount int

// name replaces each block that holds a document with a copy, since blocks are shared between requests.
func (n *documentCount) name(list []types.ContentBlock) {
	for i, block := range list {
		switch block := block.(type) {
		case *types.ContentBlockMemberDocument:
			list[i] = &types.ContentBlockMemberDocument{Value: n.named(block.Value)}
		case *types.ContentBlockMemberToolResult:
			result := block.Value
			for j, part := range result.Content {
				if document, ok := part.(*types.ToolResultContentBlockMemberDocument); ok {
					result.Content = slices.Clone(result.Content)
					result.Content[j] = &types.ToolResultContentBlockMemberDocument{Value: n.named(document.Value)}
					list[i] = &types.ContentBlockMemberToolResult{Value: result}
				}
			}
		}
	}
}

func (n *documentCount) named(document types.DocumentBlock) types.DocumentBlock {
	*n++
	document.Name = new(fmt.Sprint("document ", *n))
	return document
}
