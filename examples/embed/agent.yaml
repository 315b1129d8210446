apiVersion: kagent.dev/v1alpha2
kind: ModelConfig
metadata:
  name: local
spec:
  provider: Ollama
  model: qwen3:8b
---
apiVersion: kagent.dev/v1alpha2
kind: Agent
metadata:
  name: shop
spec:
  type: Declarative
  description: Answers questions about orders.
  declarative:
    modelConfig: local
    systemMessage: Answer questions about orders. Look each order up first.
