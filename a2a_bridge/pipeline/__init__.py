"""One call's way from any edge to any agent. `handle` shows all of it, and each step has a file.

The steps share an `Exchange`. They reach the caller through its `Edge` and the agent through an
`AgentClient`, so nothing here knows a network library.
"""
