"""A graph, served by LangGraph's in-memory server as `langgraph dev` starts it."""

import sys

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from langgraph_api.cli import run_server


def echo(state):
    heard = [message.text for message in state["messages"] if message.type == "human"]
    if heard[-1] == "ask":
        interrupt("What next?")
    if heard[-1] == "download":
        content = [{"type": "image", "base64": "AP8=", "mime_type": "image/png"}]
    elif heard[-1] == "upload":
        content = f"got {state['messages'][-1].content[1]['base64']}"
    else:
        content = f"heard {', '.join(heard)}"
    return {"messages": [("ai", content)]}


graph = StateGraph(MessagesState).add_node(echo).add_edge(START, "echo").compile()

if __name__ == "__main__":
    run_server(
        host="127.0.0.1",
        port=int(sys.argv[1]),
        graphs={"echo": f"{__file__}:graph"},
        n_jobs_per_worker=10,
        open_browser=False,
        disable_persistence=True,
    )
