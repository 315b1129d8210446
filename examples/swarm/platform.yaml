# What the agents run on. On a laptop, --model and --url override these without an edit.
apiVersion: api.kagent.dev/v1alpha3
kind: ModelConfig
metadata:
  name: default-model-config
  namespace: kagent
spec:
  provider: Ollama
  model: qwen3:8b
---
# "make demo ARGS=-serve" serves these tools, over a made-up cluster, and prints the --url that leads to them.
apiVersion: api.kagent.dev/v1alpha3
kind: RemoteMCPServer
metadata:
  name: shop-tools
  namespace: kagent
spec:
  description: The shop's pods, logs and tickets
  url: http://127.0.0.1:8931/mcp
---
# Only a cluster reads the image and the Substrate settings. Put your own here before you apply this.
apiVersion: api.kagent.dev/v1alpha3
kind: Harness
metadata:
  name: bridle
  namespace: kagent
spec:
  kagent: {}
  workload:
    image: registry.example/bridle@sha256:0000000000000000000000000000000000000000000000000000000000000000
  substrate:
    workerPoolRef: {name: kagent-default}
    snapshotPolicy: {location: s3://ate-snapshots/kagent}
