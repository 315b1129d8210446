package manifest

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/revision"
)

// url returns the command line's address for a resource, or "".
func (c *compilation) url(k key) string {
	return cmp.Or(c.options.URLs[k.id()], c.options.URLs[k.name])
}

// address returns where a resource is reached: at the command line's address, or else at the manifest's own.
func (c *compilation) address(r *resource, at yamlfile.Value, own string) string {
	if given := c.url(r.key); given != "" {
		return given
	}
	if !isHTTP(own) {
		c.fail(ResolvedRefs, at, "%s: the address is not an http:// or https:// URL%s; correct it, or pass --url %s=URL", r, helmHint(own), r.name)
	} else if host := c.clusterHost(own); host != "" && c.options.Mode == Run && c.options.Env.Get("KUBERNETES_SERVICE_HOST") == "" {
		c.warn(ResolvedRefs, at, "%s: %s is a name inside a cluster; from outside it, pass --url %s=URL%s", r, host, r.name, startHint(r))
	}
	return own
}

func (c *compilation) clusterHost(address string) string {
	parsed, _ := url.Parse(address)
	host := parsed.Hostname()
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
		return ""
	}
	_, domain, dotted := strings.Cut(host, ".")
	inNamespace := domain == revision.DefaultNamespace || domain == "default" || domain == c.root.namespace
	if !dotted || inNamespace || strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".cluster.local") {
		return host
	}
	return ""
}

// checkReference reports a target that a cluster would not give to from: one of kagent 0.x, or one of another
// namespace whose allowedNamespaces do not admit it.
func (c *compilation) checkReference(from *resource, at yamlfile.Value, target *resource, allowed *allowedNamespaces) {
	if c.options.Mode == Inspect && from.isV3() && strings.HasSuffix(target.apiVersion, "/v1alpha2") {
		c.warn(ResolvedRefs, target.Field("apiVersion"), "%s: kagent 1.0 refuses v1alpha2; write apiVersion: %s", target, currentAPI)
	}
	if from.namespace == target.namespace || target.floating || allowed != nil && allowed.From == "All" {
		return
	}
	remedy := "set its spec.allowedNamespaces"
	if target.kind == kindMCPServer || target.kind == kindService {
		remedy = "put a RemoteMCPServer in front of it"
	}
	if allowed != nil && allowed.From == "Selector" && allowed.Selector != nil {
		namespace := c.resources[key{kindNamespace, c.options.Namespace, from.namespace}]
		if allowed.selects(from.namespace, namespace) {
			return
		}
		remedy = "the labels of the namespace do not match its selector"
		if namespace == nil {
			remedy = fmt.Sprintf("its selector needs the labels of Namespace %s; add that with -f", from.namespace)
		}
	}
	c.fail(ResolvedRefs, at, "%s may not use %s from another namespace: %s", from, target, remedy)
}

func (a *allowedNamespaces) selects(name string, namespace *resource) bool {
	labels := map[string]string{"kubernetes.io/metadata.name": name}
	if namespace != nil {
		for label, value := range namespace.Field("metadata").Field("labels").Fields() {
			labels[label] = value.Scalar()
		}
	}
	for label, want := range a.Selector.MatchLabels {
		if value, set := labels[label]; !set || value != want {
			return false
		}
	}
	for _, rule := range a.Selector.MatchExpressions {
		value, holds := labels[rule.Key]
		if strings.HasSuffix(rule.Operator, "In") {
			holds = holds && slices.Contains(rule.Values, value)
		}
		if holds == strings.Contains(rule.Operator, "Not") {
			return false
		}
	}
	return true
}
