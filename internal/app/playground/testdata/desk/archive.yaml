# This agent is broken, and its name comes first.
apiVersion: kagent.dev/v1alpha2
kind: Agent
metadata: {name: archive}
spec:
  type: Declarative
  description: Keeps old orders
  declarative:
    systemMessage: You keep old orders.
    tools:
      - type: McpServer
        mcpServer: {kind: RemoteMCPServer, name: attic, toolNames: [find_order]}
