apiVersion: kagent.dev/v1alpha2
kind: ModelConfig
metadata: {name: default-model-config}
spec:
  provider: OpenAI
  model: any
  openAI: {temperature: "0.2"}
---
apiVersion: kagent.dev/v1alpha2
kind: RemoteMCPServer
metadata: {name: shop}
spec:
  description: The shop's orders
  url: http://127.0.0.1:1/mcp
