package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	kindAgent        = "Agent"
	kindTemplate     = "AgentTemplate"
	kindHarness      = "Harness"
	kindModelConfig  = "ModelConfig"
	kindRemoteServer = "RemoteMCPServer"
	kindMCPServer    = "MCPServer"
	kindService      = "Service"
	kindSecret       = "Secret"
	kindConfigMap    = "ConfigMap"
	kindNamespace    = "Namespace"

	kindSandboxAgent    = "SandboxAgent"
	kindSandboxTemplate = "SandboxTemplate"
	kindEgressPolicy    = "EgressPolicy"
	kindModelProvider   = "ModelProviderConfig"
)

// currentAPI is the apiVersion of kagent 1.x.
const currentAPI = "api.kagent.dev/v1alpha3"

type key struct{ kind, namespace, name string }

func (k key) id() string     { return k.namespace + "/" + k.name }
func (k key) String() string { return fmt.Sprintf("%s %.320s", k.kind, k.id()) }

// toolName is what kagent 0.x calls an agent that is a tool.
func (k key) toolName() string { return revision.AppName(k.id()) }

type resource struct {
	key
	yamlfile.Value
	apiVersion string
	layer      int
	size       int // what a use of it may add to a revision
	// floating marks a resource of an overlay that names no namespace. It applies in every namespace.
	floating bool
	spec     any // nil for a version that Bridle does not run
	findings diag.Findings
	alpha    diag.Findings // as in linter
	secrets  []secretKey   // as in linter
	// rivals is its other definitions in the same layer, which are an error.
	rivals []yamlfile.Value
}

func (r *resource) String() string { return r.key.String() }

func (r *resource) isV3() bool { return strings.HasSuffix(r.apiVersion, "/v1alpha3") }

// newSpec returns the type for a kind, or nil with ours set for a version of it that Bridle does not run.
func newSpec(apiVersion, kind string) (spec any, ours bool) {
	group, version, _ := strings.Cut(apiVersion, "/")
	switch {
	case apiVersion == "v1" && (kind == kindSecret || kind == kindConfigMap):
		return &secretData{encoded: kind == kindSecret}, true
	case apiVersion == "v1" && (kind == kindService || kind == kindNamespace):
		return &yamlfile.Value{}, true
	case group != "kagent.dev" && group != "api.kagent.dev":
		return nil, false
	case kind == kindMCPServer:
		return &mcpServer{}, true
	case !slices.Contains(kagentKinds(), kind):
		return nil, false
	case version != "v1alpha2" && version != "v1alpha3":
		return nil, true
	case kind == kindSandboxAgent, kind == kindAgent && version == "v1alpha2":
		return &agentV2{}, true
	case kind == kindAgent:
		return &agentV3{}, true
	case kind == kindTemplate:
		return &agentTemplate{}, true
	case kind == kindHarness:
		return &harness{}, true
	case kind == kindModelConfig:
		return &modelConfig{}, true
	case kind == kindModelProvider:
		return &modelProvider{}, true
	case kind == kindEgressPolicy:
		return &egressPolicy{}, true
	case kind == kindSandboxTemplate:
		return &sandboxTemplate{}, true
	}
	return &remoteServer{}, true
}

func kagentKinds() []string {
	return []string{
		kindAgent, kindTemplate, kindHarness, kindModelConfig, kindRemoteServer, kindMCPServer,
		kindSandboxAgent, kindSandboxTemplate, kindEgressPolicy, kindModelProvider,
	}
}

func (s *Set) add(document yamlfile.Value, layer int) {
	apiVersion, kind := document.Field("apiVersion").Scalar(), document.Field("kind").Scalar()
	if strings.HasSuffix(kind, "List") {
		for _, item := range document.Field("items").Items() {
			s.add(item, layer)
		}
		return
	}
	spec, ours := newSpec(apiVersion, kind)
	if !ours {
		s.reportStranger(document, apiVersion, kind)
		return
	}
	metadata := document.Field("metadata")
	namespace, name := metadata.Field("namespace").Scalar(), metadata.Field("name").Scalar()
	if name == "" {
		s.findings = append(s.findings, metadata.Finding(diag.Error, "%s has no metadata.name", kind))
		return
	}
	if kind == kindSandboxAgent {
		kind = kindAgent // the two differ only in where a cluster runs them
	}
	r := &resource{
		key: key{kind, cmp.Or(namespace, s.options.Namespace), name}, Value: document, apiVersion: apiVersion,
		layer: layer, floating: namespace == "" && layer > 0, spec: spec,
	}
	if apiVersion != "v1" && (!isName(r.name) || !isName(r.namespace)) {
		s.findings = append(s.findings, metadata.Finding(diag.Error,
			"%s: a name or namespace has at most 253 letters, digits, dashes and dots%s", r, helmHint(r.id())))
		return
	}
	s.values += document.Count()
	if s.values > yamlfile.MaxValues {
		s.tooLarge = cmp.Or(s.tooLarge, fmt.Errorf("%s: the manifests together hold more than the limit of %d YAML values", document.Position, yamlfile.MaxValues))
		return
	}
	r.decode()
	if earlier := s.resources[r.key]; earlier != nil && earlier.layer == layer {
		if !sameContent(earlier.Value, document) {
			earlier.rivals = append(earlier.rivals, document)
			earlier.findings = append(earlier.findings, document.Finding(diag.Error,
				"%s is also defined, differently, at %s; remove one, or name the file to use in a later -f", r, earlier.Position))
		}
		return
	}
	s.resources[r.key] = r
}

func (r *resource) decode() {
	switch spec := r.spec.(type) {
	case nil, *yamlfile.Value:
		return
	case *secretData:
		r.findings = r.Decode("", spec)
		r.findings = append(r.findings, spec.decodeValues()...)
	default:
		r.size = r.Field("spec").Size()
		r.findings = r.Decode("", &envelope{Spec: spec})
		l := &linter{v3: r.isV3()}
		r.lint(l)
		r.findings, r.alpha, r.secrets = append(r.findings, l.findings...), l.alpha, l.secrets
	}
	for _, findings := range []diag.Findings{r.findings, r.alpha} {
		for i := range findings {
			findings[i].Message = r.String() + ": " + findings[i].Message
		}
	}
}

func (r *resource) lint(l *linter) {
	r.spec.(interface{ lint(*linter) }).lint(l)
	r.lintApprovalRules(l)
	if r.id() != strings.ToLower(r.id()) || strings.Contains(r.id(), "_") {
		l.invalid(r.Field("metadata"), "Kubernetes allows no capital letter or _ in a name")
	}
	switch kind := r.Field("kind"); {
	case kind.Scalar() == kindSandboxAgent:
		l.refused(kind, "the kind SandboxAgent", "write an Agent, which always runs in a sandbox")
	case kind.Scalar() == kindMCPServer:
		l.refused(kind, "the kind MCPServer", "run the server yourself, and write a RemoteMCPServer")
	case r.apiVersion != currentAPI:
		l.refused(r.Field("apiVersion"), r.apiVersion, "write apiVersion: "+currentAPI)
	}
}

// reportStranger speaks up about a document that is not ours only if it looks as if it was meant to be.
func (s *Set) reportStranger(document yamlfile.Value, apiVersion, kind string) {
	group, _, _ := strings.Cut(apiVersion, "/")
	meant := textx.Nearest(kind, kagentKinds())
	nearlyOurs := strings.Contains(group, "kagent") || len(group) < 64 && levenshtein.ComputeDistance(strings.TrimPrefix(group, "api."), "kagent.dev") <= 2
	switch {
	case meant != "" && meant == kind && (!strings.Contains(apiVersion, "/") || nearlyOurs):
		s.findings = append(s.findings, document.Field("apiVersion").Finding(diag.Error,
			"%s %.253q has apiVersion %.64q; use api.kagent.dev/v1alpha3 or kagent.dev/v1alpha2", kind, document.Field("metadata").Field("name").Scalar(), apiVersion))
	case !strings.HasSuffix(group, "kagent.dev"):
	case kind == "" || meant != "" && levenshtein.ComputeDistance(strings.ToLower(kind), strings.ToLower(meant)) <= 2:
		s.findings = append(s.findings, document.Field("kind").Finding(diag.Error, "kagent has no kind %q%s", kind, textx.Hint(kind, kagentKinds())))
	default:
		s.findings = append(s.findings, document.Field("kind").Finding(diag.Warning, "skipped kind %.64q, which Bridle does not use", kind))
	}
}

// isName is wider than Kubernetes' rule, and admits all that is safe in a path or a tool's name.
func isName(text string) bool {
	const characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
	return text != "" && len(text) <= 253 && text[0] != '.' && strings.Trim(text, characters) == ""
}

func helmHint(text string) string {
	if strings.Contains(text, "{{") || strings.Contains(text, "${") {
		return " (this looks like an unrendered template)"
	}
	return ""
}

func sameContent(a, b yamlfile.Value) bool {
	return sameApprovalRules(a, b) && !slices.ContainsFunc([]string{"apiVersion", "spec", "data", "stringData"}, func(field string) bool {
		left, leftErr := a.Field(field).JSON()
		right, rightErr := b.Field(field).JSON()
		return leftErr != nil || rightErr != nil || !bytes.Equal(left, right)
	})
}

// get returns a resource, or nil.
func (s *Set) get(k key) *resource {
	exact := s.resources[k]
	overlay := s.resources[key{k.kind, s.options.Namespace, k.name}]
	if overlay == nil || !overlay.floating || k.kind == kindAgent || exact != nil && exact.layer >= overlay.layer {
		return exact
	}
	moved := *overlay
	moved.key = k
	return &moved
}

// hint suggests what a missing resource was meant to be: one of that name elsewhere, or one of a similar name.
func (s *Set) hint(k key) string {
	const maxHints = 1000 // nobody reads that many, and the time would grow with the square of the folder
	if s.hints.Add(1) > maxHints {
		return ""
	}
	var names []string
	for _, other := range s.names[k.kind] {
		if other.name == k.name {
			return fmt.Sprintf(" (there is one in namespace %s)", other.namespace)
		} else if other.namespace == k.namespace {
			names = append(names, other.name)
		}
	}
	if serverKinds := []string{kindRemoteServer, kindMCPServer, kindService}; slices.Contains(serverKinds, k.kind) {
		for _, kind := range serverKinds {
			if s.get(key{kind, k.namespace, k.name}) != nil {
				return fmt.Sprintf(" (did you mean kind: %s?)", kind)
			}
		}
	}
	if k.kind == kindModelConfig {
		return textx.Hint(k.name, names) + s.generatorHint(k)
	}
	return textx.Hint(k.name, names)
}
