package prompttest

import (
	"fmt"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

func modelName(m *revision.Model) text { return text(string(m.Type) + "/" + m.Model) }

// snapshotSuffix is what servers add to the name that they were asked for, as in MODEL-2024-08-06.
var snapshotSuffix = textx.Regexp(`^(|-\d{4}(-?\d\d-?\d\d)?|:latest)$`)

// isModel reports whether a name, as a recording or a server gives it, is that of a model.
func isModel(name text, m *revision.Model) bool {
	suffix, found := strings.CutPrefix(string(name), m.Model)
	return name == modelName(m) || found && snapshotSuffix().MatchString(suffix)
}

// untested returns the remark for an agent whose model is not the one that replied, or "".
func untested(replied text, m *revision.Model) string {
	if replied == "" || m.BaseURL == manifest.AbsentURL || isModel(replied, m) {
		return ""
	}
	return fmt.Sprintf("%s is untested: the replies come from %s", modelName(m), replied)
}
