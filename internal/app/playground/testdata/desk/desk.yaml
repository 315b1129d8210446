apiVersion: kagent.dev/v1alpha2
kind: Agent
metadata: {name: desk}
spec:
  type: Declarative
  description: Answers questions about orders
  declarative:
    systemMessage: You are the front desk of a web shop. Look up order one, and answer in a few friendly words.
    tools:
      - type: McpServer
        mcpServer: {kind: RemoteMCPServer, name: shop, toolNames: [find_order]}
      - type: McpServer
        mcpServer: {kind: RemoteMCPServer, name: shop, toolNames: [refund], requireApproval: [refund]}
  skills:
    refs: [./skills/refunds]
