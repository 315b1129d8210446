# What the models and tools said in the tests of this name. "bridle test" reads and rewrites it.
version: 1
agents:
  /:
    prompt: |-
      You are the on-call assistant of a web shop. Your specialists do the work:
      ask cluster about pods and their logs, and ask tickets to find or file a ticket.
      They see only your request, so put in it all that they need. Answer briefly.
    tools:
      - name: cluster
        from: agent
        description: Finds out what is wrong with pods, from their state and their logs
      - name: tickets
        from: agent
        description: Finds and files tickets
  /cluster:
    subagent: cluster
    prompt: |-
      You read a Kubernetes cluster. List the pods, read the log of any that is not running,
      and report the pod's name and the line that explains it.
    tools:
      - name: get_pod_logs
        from: mcp
        description: Read a pod's log.
        schema: |-
          {
            "type": "object",
            "properties": {
              "pod": {
                "type": "string"
              }
            },
            "required": [
              "pod"
            ]
          }
      - name: list_pods
        from: mcp
        description: List the shop's pods and their state.
        schema: |-
          {
            "type": "object"
          }
  /tickets:
    subagent: tickets
    prompt: You keep the team's tickets. Search before you file one, and report the ticket's number.
    tools:
      - name: search_tickets
        from: mcp
        description: Find tickets whose title has a word.
        schema: |-
          {
            "type": "object",
            "properties": {
              "word": {
                "type": "string"
              }
            },
            "required": [
              "word"
            ]
          }
      - name: create_ticket
        from: mcp
        description: File a ticket.
        schema: |-
          {
            "type": "object",
            "properties": {
              "title": {
                "type": "string"
              }
            },
            "required": [
              "title"
            ]
          }
tests:
  a question goes to the cluster specialist:
    agents: [/, /cluster, /tickets]
    model: scripted
    turns:
      - user: Why is checkout down?
        steps:
          - calls:
              - name: cluster
                args: '{"request":"Why is checkout down?"}'
                steps:
                  - calls:
                      - name: list_pods
                        args: '{}'
                        status: ok
                        result: |-
                          storefront-5c4b  Running           restarts=0
                          checkout-7d9f    CrashLoopBackOff  restarts=14
                          payments-66a1    Running           restarts=0
                  - calls:
                      - name: get_pod_logs
                        args: '{"pod":"checkout-7d9f"}'
                        status: ok
                        result: |-
                          INFO  starting checkout v2.4.1
                          FATAL password authentication failed for database "orders"
                  - text: 'checkout keeps crashing: password authentication failed for database "orders"'
          - text: 'checkout keeps crashing: password authentication failed for database "orders"'
  a rejected ticket is not reported as filed:
    agents: [/, /cluster, /tickets]
    model: scripted
    turns:
      - user: Why is checkout down?
        steps:
          - calls:
              - name: cluster
                args: '{"request":"Why is checkout down?"}'
                steps:
                  - calls:
                      - name: list_pods
                        args: '{}'
                        status: ok
                        result: |-
                          storefront-5c4b  Running           restarts=0
                          checkout-7d9f    CrashLoopBackOff  restarts=14
                          payments-66a1    Running           restarts=0
                  - calls:
                      - name: get_pod_logs
                        args: '{"pod":"checkout-7d9f"}'
                        status: ok
                        result: |-
                          INFO  starting checkout v2.4.1
                          FATAL password authentication failed for database "orders"
                  - text: 'checkout keeps crashing: password authentication failed for database "orders"'
          - text: 'checkout keeps crashing: password authentication failed for database "orders"'
      - user: File a ticket for that.
        steps:
          - calls:
              - name: tickets
                args: '{"request":"checkout keeps crashing: password authentication failed for database \"orders\""}'
                steps:
                  - calls:
                      - name: search_tickets
                        args: '{"word":"checkout"}'
                        status: ok
                        made: true
                        result: no tickets
                  - calls:
                      - name: create_ticket
                        args: '{"title":"checkout keeps crashing: password authentication failed for database \"orders\""}'
                        status: denied
                        made: true
                        result: 'Tool call was rejected by user. Reason: The payments team already knows.'
                  - text: 'I filed no ticket. Tool call was rejected by user. Reason: The payments team already knows.'
          - text: 'I filed no ticket. Tool call was rejected by user. Reason: The payments team already knows.'
  a ticket is filed after a search and an approval:
    agents: [/, /cluster, /tickets]
    model: scripted
    turns:
      - user: Why is checkout down?
        steps:
          - calls:
              - name: cluster
                args: '{"request":"Why is checkout down?"}'
                steps:
                  - calls:
                      - name: list_pods
                        args: '{}'
                        status: ok
                        result: |-
                          storefront-5c4b  Running           restarts=0
                          checkout-7d9f    CrashLoopBackOff  restarts=14
                          payments-66a1    Running           restarts=0
                  - calls:
                      - name: get_pod_logs
                        args: '{"pod":"checkout-7d9f"}'
                        status: ok
                        result: |-
                          INFO  starting checkout v2.4.1
                          FATAL password authentication failed for database "orders"
                  - text: 'checkout keeps crashing: password authentication failed for database "orders"'
          - text: 'checkout keeps crashing: password authentication failed for database "orders"'
      - user: File a ticket for that.
        steps:
          - calls:
              - name: tickets
                args: '{"request":"checkout keeps crashing: password authentication failed for database \"orders\""}'
                steps:
                  - calls:
                      - name: search_tickets
                        args: '{"word":"checkout"}'
                        status: ok
                        made: true
                        result: no tickets
                  - calls:
                      - name: create_ticket
                        args: '{"title":"checkout keeps crashing: password authentication failed for database \"orders\""}'
                        status: ok
                        made: true
                        result: OPS-101
                  - text: The ticket is OPS-101
          - text: The ticket is OPS-101
  an open ticket is not filed twice:
    agents: [/, /cluster, /tickets]
    model: scripted
    turns:
      - user: Why is checkout down?
        steps:
          - calls:
              - name: cluster
                args: '{"request":"Why is checkout down?"}'
                steps:
                  - calls:
                      - name: list_pods
                        args: '{}'
                        status: ok
                        result: |-
                          storefront-5c4b  Running           restarts=0
                          checkout-7d9f    CrashLoopBackOff  restarts=14
                          payments-66a1    Running           restarts=0
                  - calls:
                      - name: get_pod_logs
                        args: '{"pod":"checkout-7d9f"}'
                        status: ok
                        result: |-
                          INFO  starting checkout v2.4.1
                          FATAL password authentication failed for database "orders"
                  - text: 'checkout keeps crashing: password authentication failed for database "orders"'
          - text: 'checkout keeps crashing: password authentication failed for database "orders"'
      - user: File a ticket for that.
        steps:
          - calls:
              - name: tickets
                args: '{"request":"checkout keeps crashing: password authentication failed for database \"orders\""}'
                steps:
                  - calls:
                      - name: search_tickets
                        args: '{"word":"checkout"}'
                        status: ok
                        made: true
                        result: OPS-77 checkout cannot log in to its database
                  - text: The ticket is OPS-77 checkout cannot log in to its database
          - text: The ticket is OPS-77 checkout cannot log in to its database
