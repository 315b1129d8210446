# An orchestrator and two specialists. Each specialist is a tool of the orchestrator, with its own prompt and tools.
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata:
  name: on-call
  namespace: kagent
spec:
  templateRef: {name: orchestrator}
  harnessRef: {name: bridle}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata:
  name: orchestrator
  namespace: kagent
spec:
  description: Looks into an outage and files a ticket for it
  modelConfig: {name: default-model-config}
  systemPrompt: |-
    You are the on-call assistant of a web shop. Your specialists do the work:
    ask cluster about pods and their logs, and ask tickets to find or file a ticket.
    They see only your request, so put in it all that they need. Answer briefly.
  tools:
    - subAgent:
        name: cluster
        description: Finds out what is wrong with pods, from their state and their logs
        templateRef: {name: cluster}
    - subAgent:
        name: tickets
        description: Finds and files tickets
        templateRef: {name: tickets}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata:
  name: cluster
  namespace: kagent
spec:
  description: Reads the cluster
  modelConfig: {name: default-model-config}
  systemPrompt: |-
    You read a Kubernetes cluster. List the pods, read the log of any that is not running,
    and report the pod's name and the line that explains it.
  tools:
    - mcp:
        server: {kind: RemoteMCPServer, name: shop-tools}
        tools: [list_pods, get_pod_logs]
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata:
  name: tickets
  namespace: kagent
spec:
  description: Keeps the tickets
  modelConfig: {name: default-model-config}
  systemPrompt: You keep the team's tickets. Search before you file one, and report the ticket's number.
  tools:
    - mcp:
        server: {kind: RemoteMCPServer, name: shop-tools}
        tools: [search_tickets]
    - mcp:
        server: {kind: RemoteMCPServer, name: shop-tools}
        tools: [create_ticket]
        requireApproval: true
