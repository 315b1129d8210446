# Replace these with your own. Bridle reads them from a ConfigMap, so the cluster needs none of kagent's CRDs.
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata:
  name: assistant
spec:
  template:
    ref: {name: assistant}
  harnessRef: {name: bridle}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata:
  name: assistant
spec:
  description: Answers questions
  modelConfig: {name: default-model-config}
  systemPrompt: Answer briefly.
---
# The Deployment mounts this Secret.
apiVersion: api.kagent.dev/v1alpha3
kind: ModelConfig
metadata:
  name: default-model-config
spec:
  provider: OpenAI
  model: gpt-5.4-mini
  apiKeySecret: openai
  apiKeySecretKey: OPENAI_API_KEY
---
# Memory and compaction go under "kagent". The rest is required by kagent's schema, and has no effect here.
apiVersion: api.kagent.dev/v1alpha3
kind: Harness
metadata:
  name: bridle
spec:
  kagent: {}
  substrate:
    workerPoolRef: {name: unused}
    snapshotPolicy: {location: s3://unused}
