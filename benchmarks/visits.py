"""The soak's traffic. Each visit knows how it should end, and raises if it ends otherwise."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from benchmarks.peers.caller import Caller
from benchmarks.peers.checks import ErrorReply, WrongReply, expect
from benchmarks.peers.script import Script
from benchmarks.workloads import base64_of_length

Visit = Callable[[Caller], Awaitable[None]]

_INTERNAL_ERROR = -32603


async def send_and_get(caller: Caller) -> None:
    await caller.get(await caller.send(), Script(messages=20))


async def send_file(caller: Caller) -> None:
    await caller.send(file=base64_of_length(200_000))


async def stream(caller: Caller) -> None:
    await (await caller.stream(Script(chunks=10, interval=0.05))).finish()


async def list_tasks(caller: Caller) -> None:
    task_id = await caller.send()
    context_id = (await caller.call("GetTask", {"id": task_id}))["contextId"]
    page = await caller.call("ListTasks", {"contextId": context_id})
    expect([task["id"] for task in page["tasks"]], [task_id])
    page = await caller.call("ListTasks", {"pageSize": 5})
    # The total is read after the page, and so may count a task that another visit has just made.
    fewest = 5 if page.get("nextPageToken") else 1
    if not fewest <= len(page["tasks"]) <= min(5, page["totalSize"]):
        raise WrongReply(f"a page of {len(page['tasks'])} tasks, out of {page['totalSize']}")


async def leave_stream(caller: Caller) -> None:
    await caller.stream(Script(chunks=1000, interval=0.1))


async def leave_send(caller: Caller) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(caller.send(Script(fault="silence")), 0.1)


async def meet_reset(caller: Caller) -> None:
    await _expect_failure(caller.send(Script(fault="reset")), status=502)


async def meet_error_page(caller: Caller) -> None:
    await _expect_failure(caller.send(Script(fault="html")), status=502)


async def meet_silence(caller: Caller) -> None:
    await _expect_failure(caller.send(Script(fault="silence")), status=504)


async def meet_cut_stream(caller: Caller) -> None:
    stream = await caller.stream(Script(chunks=3, fault="cut"))
    await _expect_failure(stream.finish(), status=200)


async def meet_silent_stream(caller: Caller) -> None:
    stream = await caller.stream(Script(chunks=1, fault="silence"))
    await _expect_failure(stream.finish(), status=200)


WEIGHTS: dict[Visit, int] = {
    send_and_get: 20,
    send_file: 2,
    stream: 8,
    list_tasks: 2,
    leave_stream: 2,
    leave_send: 1,
    meet_reset: 1,
    meet_error_page: 1,
    meet_silence: 1,
    meet_cut_stream: 1,
    meet_silent_stream: 1,
}


async def _expect_failure(call: Awaitable[object], status: int) -> None:
    try:
        await call
    except ErrorReply as error:
        expect([error.status, error.code], [status, _INTERNAL_ERROR])
    else:
        raise WrongReply("the agent failed, and the caller was told of success")
