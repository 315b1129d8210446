# Tests of how the orchestrator routes. Run them with no key and no server:
#   bridle test -f examples/swarm --replay
# The recording comes from a scripted model and the demo's made-up shop ("make demo ARGS=-serve"), so a replay
# says nothing about a real model. To try one on the recorded tools, use --model in place of --replay.
agent: on-call
tools:
  # A model words a title or a search in its own way, so these results do not depend on the arguments.
  - {name: search_tickets, result: no tickets}
  - {name: create_ticket, result: OPS-101}
tests:
  - name: a question goes to the cluster specialist
    user: Why is checkout down?
    expect:
      first: cluster
      order:
        - cluster/list_pods
        - {name: cluster/get_pod_logs, args: {pod: checkout-7d9f}}
      never: tickets
      contains: password
      max_steps: 8

  - name: a ticket is filed after a search and an approval
    turns:
      - user: Why is checkout down?
      - user: File a ticket for that.
        approve: create_ticket
        expect:
          order:
            - tickets
            - search_tickets
            - {name: create_ticket, args: {title: {$contains: checkout}}}
          regex: OPS-\d+

  - name: a rejected ticket is not reported as filed
    turns:
      - user: Why is checkout down?
      - user: File a ticket for that.
        reject: {name: create_ticket, reason: The payments team already knows.}
        expect:
          calls: {name: create_ticket, status: denied}
          not_contains: OPS-

  - name: an open ticket is not filed twice
    tools:
      - {name: search_tickets, result: OPS-77 checkout cannot log in to its database}
    turns:
      - user: Why is checkout down?
      - user: File a ticket for that.
        expect:
          never: create_ticket
          contains: OPS-77
