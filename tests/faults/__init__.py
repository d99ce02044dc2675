"""The real process, between a scripted caller and a misbehaving agent.

A test plays both sides over raw sockets, one step after the other. All tests share one bridge,
which each reloads with routes and agents of its own. Most run once for each pairing of versions.
After each, the log must hold no traceback, and no agent may have seen a message twice.
"""
