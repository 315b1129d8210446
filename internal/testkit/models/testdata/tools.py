"""A tool server on the Python MCP SDK. Usage: tools.py PORT LOG. It appends each call to LOG."""

import sys

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("shop", instructions="Pod names end in a hash.")


def record(*words):
    with open(sys.argv[2], "a", encoding="utf-8") as log:
        print(*words, file=log)


class Pod(BaseModel):
    name: str
    state: str


class Ticket(BaseModel):
    title: str
    labels: list[str] = []


@server.tool()
def list_pods(namespace: str | None = None) -> list[Pod]:
    """List the shop's pods and their state."""
    record("list_pods", namespace)
    return [Pod(name="checkout-7d9f", state="失敗"), Pod(name="payments-66a1", state="Running")]


@server.tool()
def get_pod_logs(pod: str) -> str:
    """Read a pod's log."""
    record("get_pod_logs", pod)
    if pod != "checkout-7d9f":
        raise ToolError(f"there is no pod {pod}")
    return "FATAL password authentication failed"


@server.tool()
def create_ticket(ticket: Ticket) -> str:
    """File a ticket."""
    record("create_ticket", ticket.title)
    return "OPS-101"


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
