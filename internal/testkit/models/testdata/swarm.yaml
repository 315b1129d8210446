# The test adds the ModelConfig "chat" and the RemoteMCPServer "tools". LiteLLM puts the server's name before each tool's.
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: on-call}
spec:
  harnessRef: {name: plain}
  template:
    inline:
      modelConfig: {name: chat}
      systemPrompt: You lead.
      tools:
        - subAgent: {name: cluster, description: Reads the cluster, templateRef: {name: cluster}}
        - subAgent: {name: tickets, description: Files tickets, templateRef: {name: tickets}}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata: {name: cluster}
spec:
  modelConfig: {name: chat}
  systemPrompt: You read.
  tools:
    - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [shop-list_pods, shop-get_pod_logs]}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata: {name: tickets}
spec:
  modelConfig: {name: chat}
  systemPrompt: You file.
  tools:
    - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [shop-create_ticket], requireApproval: true}
---
apiVersion: api.kagent.dev/v1alpha3
kind: Harness
metadata: {name: plain}
spec: {kagent: {}}
