# Each test adds the ModelConfig "chat", and gives the address of "tools".
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: reader}
spec: {harnessRef: {name: plain}, template: {ref: {name: reader}}}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata: {name: reader}
spec:
  modelConfig: {name: chat}
  systemPrompt: You read logs.
  tools:
    - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [get_pod_logs]}
---
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: lead}
spec:
  harnessRef: {name: plain}
  template:
    inline:
      modelConfig: {name: chat}
      systemPrompt: You delegate.
      tools:
        - subAgent: {name: cluster, description: Reads logs, templateRef: {name: reader}}
---
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: operator}
spec:
  harnessRef: {name: plain}
  template:
    inline:
      modelConfig: {name: chat}
      systemPrompt: You restart pods.
      tools:
        - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [restart_pod], requireApproval: true}
---
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: counter}
spec:
  harnessRef: {name: plain}
  template:
    inline:
      modelConfig: {name: chat}
      systemPrompt: Answer briefly.
      outputSchema: {type: object, properties: {pods: {type: integer}}, required: [pods], additionalProperties: false}
---
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: talker}
spec:
  harnessRef: {name: plain}
  template:
    inline:
      modelConfig: {name: chat}
      systemPrompt: Answer in one sentence.
---
apiVersion: api.kagent.dev/v1alpha3
kind: Harness
metadata: {name: plain}
spec: {kagent: {}}
