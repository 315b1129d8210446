package runtime

import (
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
)

// A message's metadata is the client's to choose, and spans wait in memory to be exported.
const (
	maxMetadataKeys  = 64
	maxMetadataBytes = 256
)

// metadataAttributes returns a message's metadata as kagent records it, but without what may be a credential.
func (t *turn) metadataAttributes() (attributes []attribute.KeyValue) {
	keys := slices.Sorted(maps.Keys(t.input.Metadata))
	for _, key := range keys[:min(len(keys), maxMetadataKeys)] {
		value := t.redactor.Text(t.input.Metadata[key])
		_, inURL := revision.SplitURL(value)
		if len(inURL) > 0 || revision.IsCredential(key, strings.ReplaceAll(value, "/", " ")) { // base64 has slashes
			value = redact.Mark
		}
		name := "a2a.message.metadata." + textx.Cut(key, maxMetadataBytes)
		attributes = append(attributes, attribute.String(name, strings.Clone(textx.Cut(value, maxMetadataBytes))))
	}
	return attributes
}
