"""One upstream agent. It takes and returns hub values, and raises only `A2AError`.

`Agent` finds out what the upstream speaks, lazily and again whenever there is reason to doubt it
(`discovery`). Each finding is a `Link`, which a call keeps from start to end. All HTTP goes
through `Upstream`, the one place where aiohttp's defaults are set right, and its exceptions end in
`failures`. A stream is cut into events by `source`, and they are understood by `events`.
"""

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.link import Link
from a2a_bridge.agent.replies import Reply
from a2a_bridge.agent.watch import Deadline, Watch

__all__ = ["Agent", "Deadline", "Link", "Reply", "Watch"]
