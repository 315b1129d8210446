package manifest

import (
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

// kagent's resources have no field for what only Bridle does, so annotations hold it.
const (
	annotationPrefix = "bridle/"
	annotationRelay  = annotationPrefix + "relay"
)

// annotate applies a resource's annotations to the agent that is compiled from it.
func (c *compilation) annotate(r *resource, agent *revision.Agent) {
	for name, value := range r.Field("metadata").Field("annotations").Fields() {
		switch {
		case name == annotationRelay:
			agent.Relay = new(c.boolean(name, value))
		case name == annotationSeparateApprover:
			agent.ApprovalRules = agent.ApprovalRules.And(revision.ApprovalRules{SeparateApprover: c.boolean(name, value)})
		case name == annotationApprovalTimeout:
			agent.ApprovalRules = agent.ApprovalRules.And(revision.ApprovalRules{Timeout: c.seconds(name, value)})
		case strings.HasPrefix(name, annotationPrefix):
			c.warn(Compatible, value, "%s: Bridle has no annotation %q%s", r, name, textx.Hint(name, []string{annotationRelay}))
		}
	}
}

func (c *compilation) boolean(name string, value yamlfile.Value) bool {
	is, err := strconv.ParseBool(value.Scalar())
	if err != nil {
		c.fail(Compatible, value, `the annotation %s must be "true" or "false"`, name)
	}
	return is
}
