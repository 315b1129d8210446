package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/runtime/transcript"
)

// MediaType returns a file's media type without parameters. The signature of an image or a PDF overrules
// the stated type, because providers refuse a JPEG that is labelled as a PNG.
func MediaType(part transcript.Part) string {
	if sniffed := http.DetectContentType(part.Bytes); isImage(sniffed) || sniffed == "application/pdf" {
		return sniffed
	}
	stated, _, _ := mime.ParseMediaType(part.MediaType)
	return stated
}

// IsImage reports whether a part is an image that providers take: a PNG, JPEG, GIF or WebP file, given as
// bytes or as an http(s) URL.
func IsImage(part transcript.Part) bool {
	linked := strings.HasPrefix(part.URL, "https://") || strings.HasPrefix(part.URL, "http://")
	return (linked || len(part.Bytes) > 0) && isImage(MediaType(part))
}

func isImage(mediaType string) bool {
	return mediaType == "image/png" || mediaType == "image/jpeg" || mediaType == "image/gif" || mediaType == "image/webp"
}

// IsPDF reports whether a part holds the bytes of a PDF.
func IsPDF(part transcript.Part) bool {
	return len(part.Bytes) > 0 && MediaType(part) == "application/pdf"
}

// FileName returns the last element of a file's name, or fallback if it has none.
func FileName(part transcript.Part, fallback string) string {
	return path.Base(cmp.Or(part.Name, fallback))
}

// AsText renders a part that is not sent as media. A file of text is shown whole; any other file is described.
func AsText(part transcript.Part) string {
	if len(part.Bytes) == 0 || IsImage(part) || IsPDF(part) || bytes.IndexByte(part.Bytes, 0) >= 0 || !utf8.Valid(part.Bytes) {
		return part.String()
	}
	label := strings.Join(strings.Fields("file "+part.Name+" "+part.MediaType), " ")
	return fmt.Sprintf("[%s]\n%s", label, bytes.TrimPrefix(part.Bytes, []byte("\uFEFF")))
}

// SplitParts returns the parts that media accepts, and the rest as text, one to a line.
func SplitParts(parts []transcript.Part, media func(transcript.Part) bool) (text string, files []transcript.Part) {
	lines := make([]string, 0, len(parts))
	for _, part := range parts {
		if part.IsFile() && media(part) {
			files = append(files, part)
		} else {
			lines = append(lines, AsText(part))
		}
	}
	return strings.Join(lines, "\n"), files
}
