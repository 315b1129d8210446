package manifest

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
)

// The types here are parts of kagent 1.x that only a cluster acts on. Bridle checks them, and compiles nothing of them.

// actorSettings says how Substrate runs an agent or a sandbox.
type actorSettings struct {
	Workload struct {
		yamlfile.Value
		Image   string   `yaml:"image"`
		Command []string `yaml:"command" max:"32"`
		Args    []string `yaml:"args" max:"64"`
	} `yaml:"workload"`
	Env []struct {
		nameRef
		Literal       string `yaml:"value"`
		CredentialRef unread `yaml:"credentialRef"`
	} `yaml:"env" max:"100"`
	Substrate *struct {
		WorkerPoolRef  unread `yaml:"workerPoolRef,expected"`
		SnapshotPolicy unread `yaml:"snapshotPolicy,expected"`
	} `yaml:"substrate,expected"`
	Resources       unread `yaml:"resources"`
	Capabilities    unread `yaml:"capabilities"`
	SecurityContext unread `yaml:"securityContext"`
}

func (s *actorSettings) lintActor(l *linter, needsImage bool) {
	switch image := s.Workload.Image; {
	case image == "" && needsImage:
		l.invalid(s.Workload.Value, "workload.image is missing")
	case image != "" && !isPinned(image):
		l.invalid(s.Workload.Field("image"), "workload.image must end in @sha256: and 64 hex digits")
	}
	for _, variable := range s.Env {
		l.plainText(variable.Field("value"), variable.Name)
		if variable.CredentialRef.Exists() {
			l.invalid(variable.CredentialRef, "kagent 1.0 refuses env with credentialRef; add the credential to requests with an EgressPolicy")
		}
	}
}

// actorAccess is what an Agent or a SandboxTemplate is given.
type actorAccess struct {
	EgressPolicyRefs []nameRef `yaml:"egressPolicyRefs" max:"16"`
	Workspace        struct {
		Git *struct {
			yamlfile.Value
			URL           string  `yaml:"url,required"`
			Ref           string  `yaml:"ref,required"`
			CredentialRef *keyRef `yaml:"credentialRef"`
		} `yaml:"git"`
	} `yaml:"workspace"`
}

func (a *actorAccess) lintAccess(l *linter) {
	git := a.Workspace.Git
	if git != nil && (!strings.HasPrefix(git.URL, "https://") || strings.ContainsAny(git.URL, "@?# ")) {
		l.invalid(git.Field("url"), "workspace.git.url must be an https:// URL without a login or a query")
	}
}

// missingPolicies gives warnings: a policy may be only in the cluster, and kagent runs an agent without it.
func (s *Set) missingPolicies(r *resource, access *actorAccess) (findings diag.Findings) {
	for _, ref := range access.EgressPolicyRefs {
		if k := (key{kindEgressPolicy, r.namespace, ref.Name}); s.get(k) == nil {
			findings = append(findings, ref.Finding(diag.Warning, "%s names %s, which is not in the manifests%s", r, k, s.hint(k)))
		}
	}
	return findings
}

// reportAccess checks an agent's policies or, if it is to run, says what it goes without.
func (c *compilation) reportAccess(r *resource, access *actorAccess) {
	switch c.options.Mode {
	case Inspect:
		c.report(ResolvedRefs, c.missingPolicies(r, access)...)
	case Run:
		if len(access.EgressPolicyRefs) > 0 {
			c.warn(Compatible, access.EgressPolicyRefs[0].Value, "%s: only kagent's egress gateway applies an EgressPolicy; here it limits nothing and adds no credential", r)
		}
		if git := access.Workspace.Git; git != nil {
			c.warn(Compatible, git.Value, "%s: workspace.git is checked out only in a cluster; here a session's workspace starts empty", r)
		}
	}
}

type sandboxTemplate struct {
	actorSettings
	actorAccess
}

func (t *sandboxTemplate) lint(l *linter) {
	t.lintActor(l, true)
	t.lintAccess(l)
}

type egressPolicy struct {
	Destinations []struct {
		yamlfile.Value
		Origin         string `yaml:"origin,required"`
		Authentication *struct {
			yamlfile.Value
			Header       string    `yaml:"header,required"`
			Prefix       string    `yaml:"prefix"`
			SecretKeyRef *keyRef   `yaml:"secretKeyRef"`
			ActorJWT     *actorJWT `yaml:"actorJwt"`
		} `yaml:"authentication"`
	} `yaml:"destinations,required" min:"1" max:"64"`
}

func (p *egressPolicy) lint(l *linter) {
	seen := map[string]bool{}
	for _, destination := range p.Destinations {
		at := destination.Field("origin")
		if !isOrigin(destination.Origin) {
			l.invalid(at, "an origin is http:// or https://, a host name in small letters and perhaps a port, such as https://*.example.com")
		} else if seen[destination.Origin] {
			l.invalid(at, "origin %.300s is listed twice", destination.Origin)
		}
		seen[destination.Origin] = true
		if auth := destination.Authentication; auth != nil {
			l.exactlyOne(auth.Value, "secretKeyRef", "actorJwt")
			auth.ActorJWT.lint(l)
			if strings.Contains(destination.Origin, "*") {
				l.invalid(at, "an origin with authentication cannot have a wildcard")
			}
		}
	}
}

func isOrigin(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || !isHTTP(text) || text != parsed.Scheme+"://"+parsed.Host {
		return false
	}
	host := strings.TrimPrefix(parsed.Hostname(), "*.")
	_, err = netip.ParseAddr(host)
	return err != nil && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}

// A modelProvider has kagent's controller list a server's models, and make a ModelConfig of each.
type modelProvider struct {
	yamlfile.Value
	Type          string `yaml:"type,required"`
	Endpoint      string `yaml:"endpoint"`
	SecretRef     unread `yaml:"secretRef"` // before 1.0
	DiscoveryAuth *struct {
		SecretRef *keyRef `yaml:"secretRef,required"`
	} `yaml:"discoveryAuth"`
	Template struct {
		Auth struct {
			yamlfile.Value
			callerAuth
			SecretRef *keyRef `yaml:"secretRef"`
		} `yaml:"auth"`
		AllowedNamespaces *allowedNamespaces `yaml:"allowedNamespaces"`
	} `yaml:"modelConfigTemplate"`
}

func (p *modelProvider) lint(l *linter) {
	l.url(p.Field("endpoint"))
	p.Template.Auth.lintAuth(l, p.Template.Auth.Value, "secretRef")
	l.outdated(p.Value, "secretRef", "write discoveryAuth: {secretRef: {name: NAME, key: KEY}}")
	if p.Type != "OpenAI" {
		l.refused(p.Field("type"), "a type other than OpenAI", "write a ModelConfig for each model")
	}
}

// generatorHint explains a missing ModelConfig that a cluster may have all the same.
func (s *Set) generatorHint(k key) string {
	for _, other := range s.names[kindModelProvider] {
		if other.namespace == k.namespace && strings.HasSuffix(s.resources[other].apiVersion, "/v1alpha3") {
			return " (" + other.String() + " makes ModelConfigs only in a cluster, from which kubectl get -o yaml exports them)"
		}
	}
	return ""
}
