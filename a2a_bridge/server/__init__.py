"""The aiohttp edge.

A `Bridge` lives as long as the process and holds the store and the statistics. All that a config
makes is a `Site`, which a reload replaces whole, while calls under way finish on the old one.
Each request on a `Route` is one `Exchange`: it is read and negotiated, and then either passes
through to an agent that speaks as the caller does (`passthrough`), or goes through the hub and
the guarantees (`translating`). `lifecycle` runs it all as a process, with `admin` beside it.
"""

from a2a_bridge.server.bridge import create_app

__all__ = ["create_app"]
