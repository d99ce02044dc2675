"""Runs a stream through its rules, and keeps the time for which they hold an event."""

import asyncio

from a2a_bridge.guarantees.streams import StreamRules
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.protocol.hub import Batches, Event


async def ruled(batches: Batches, rules: StreamRules) -> Batches:
    """A batch may be empty, where the rules hold all of it."""
    upcoming: asyncio.Future[list[Event] | None] | None = None
    try:
        while not rules.has_ended:
            seconds = rules.hold_seconds
            if seconds or upcoming:
                # In a task of its own, since a timeout would end the agent's stream.
                upcoming = upcoming or asyncio.ensure_future(anext(batches, None))
                if not (await asyncio.wait([upcoming], timeout=seconds))[0]:
                    yield rules.on_silence()
                    continue
            events, upcoming = await (upcoming or anext(batches, None)), None
            yield rules.on_end() if events is None else rules.apply(events)
    except A2AError as error:
        if error.is_between_events and rules.is_complete:
            yield rules.on_end()
            return
        yield rules.on_failure()
        raise
    finally:
        if upcoming:
            upcoming.cancel()
            await asyncio.gather(upcoming, return_exceptions=True)
        await batches.aclose()
