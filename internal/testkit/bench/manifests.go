package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
)

const platformManifests = `apiVersion: api.kagent.dev/v1alpha3
kind: ModelConfig
metadata: {name: model}
spec:
  provider: OpenAI
  model: instant
  openAI: {baseUrl: "%[1]s"}
---
apiVersion: api.kagent.dev/v1alpha3
kind: RemoteMCPServer
metadata: {name: tools}
spec: {description: The benchmark's tools, url: "%[1]s%[2]s"}
---
apiVersion: api.kagent.dev/v1alpha3
kind: Harness
metadata: {name: bridle}
spec:
  kagent: {}
  workload: {image: "registry.example/bridle@sha256:%064[3]d"}
  substrate:
    workerPoolRef: {name: default}
    snapshotPolicy: {location: "s3://snapshots/kagent"}
`

const agentManifests = `apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: agent-%[1]d}
spec:
  templateRef: {name: agent-%[1]d}
  harnessRef: {name: bridle}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata: {name: agent-%[1]d}
spec:
  description: Agent number %[1]d
  modelConfig: {name: model}
  systemPrompt: %[2]s
  tools:
    - mcp:
        server: {kind: RemoteMCPServer, name: tools}
`

// manifests returns a file for each agent. All but the first ten have one of those as a subagent.
func (c *contender) manifests(agents int) map[string]string {
	files := map[string]string{"platform.yaml": fmt.Sprintf(platformManifests, c.backend.url, mcpPath(usualTools), 0)}
	for i := range agents {
		text := fmt.Sprintf(agentManifests, i, systemPrompt+filler(2000))
		if i >= 10 {
			text += fmt.Sprintf("    - subAgent: {name: %s, description: Helps, templateRef: {name: agent-%d}}\n", subagentName, i%10)
		}
		files[fmt.Sprint("agent-", i, ".yaml")] = text
	}
	return files
}

func (c *contender) writeFolder(files map[string]string) (dir string, err error) {
	dir, err = os.MkdirTemp(c.scratch, "files-")
	if err != nil {
		return "", err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// checkOffline times "bridle check", which must give every agent a digest of its own.
func checkOffline(agents int) measure {
	return func(ctx context.Context, c *contender) (sample, error) {
		dir, err := c.writeFolder(c.manifests(agents))
		if err != nil {
			return sample{}, err
		}
		var report struct {
			Agents []struct {
				Digest string `json:"digest"`
			} `json:"agents"`
		}
		got, err := c.invoke(ctx, invocation{args: []string{"check", "--offline", "-f", dir}}, &report)
		digests := map[string]bool{"": true}
		for _, a := range report.Agents {
			digests[a.Digest] = true
		}
		return got, cmp.Or(err, wantCount("digests", len(digests)-1, agents))
	}
}

// replay records so many tests against the backend, ten to a file, and times "bridle test --replay" on them.
// By then the model answers none of their questions.
func replay(tests int) measure {
	var dir string
	var report struct {
		Tests []struct{} `json:"tests"`
	}
	record := func(ctx context.Context, c *contender) (err error) {
		files := c.manifests(1)
		for i := range tests {
			s, name := c.backend.open(agent{}, shape{}), fmt.Sprint(i/10, ".test.yaml")
			defer c.backend.take(s)
			files[name] += fmt.Sprintf("---\nname: test %d\nuser: %q\nexpect: {path: [%s], contains: %q}\n", i, s.question(), s.call(0).Name, s.answer())
		}
		dir, err = c.writeFolder(files)
		if err == nil {
			_, err = c.invoke(ctx, invocation{args: []string{"test", "--record", "-f", dir}}, &report)
		}
		return err
	}
	return func(ctx context.Context, c *contender) (sample, error) {
		if dir == "" {
			if err := record(ctx, c); err != nil {
				return sample{}, err
			}
		}
		// A test that fails shows in the exit code.
		got, err := c.invoke(ctx, invocation{args: []string{"test", "--replay", "-f", dir}}, &report)
		return got, cmp.Or(err, wantCount("tests", len(report.Tests), tests))
	}
}
