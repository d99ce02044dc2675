"""A page of ListTasks costs by its size, and one task cannot fail it."""

# ruff: noqa: F811
import asyncio

from aiohttp import web

from tests.process.stores import on_both_stores, site, store  # noqa: F401
from tests.support.agents import Refusal
from tests.support.wire import V03, V10, moment


async def make(site, count, state="completed", **fields):
    names = [f"{state}-{number}" for number in range(count)]
    for name in names:
        site.agent.tasks[name] = V03.task(state, moment(len(site.agent.tasks)), id=name, **fields)
    await asyncio.gather(*map(site.send, names))


async def test_artifacts_that_were_not_asked_for_are_not_held(site):
    await site.start()
    await make(site, 100)
    for task in site.agent.tasks.values():
        task["artifacts"] = [V03.artifact("x" * 1_000_000)]
    before = site.bridge.memory("VmHWM")
    assert len(await site.listed(pageSize=100)) == 100
    assert site.bridge.memory("VmHWM") - before < 60_000 * 1024


async def test_a_small_page_reads_few_tasks_and_lists_in_turn_reach_them_all(site):
    await site.start()
    await make(site, 100, "input-required")
    await make(site, 100, "working")
    site.agent.calls.clear()
    page = await site.ann.result("ListTasks", pageSize=1)
    assert (page["totalSize"], len(site.agent.got("tasks/get"))) == (200, 8 + 8 + 1)

    site.agent.tasks["working-0"]["status"] = {"state": "failed", "timestamp": moment(900)}
    assert await site.listed(pageSize=1, status="TASK_STATE_FAILED") == ["working-0"]
    site.agent.tasks["input-required-0"]["status"] = {"state": "failed", "timestamp": moment(901)}
    assert ["input-required-0"] in [await site.listed(pageSize=1) for _ in range(13)]


@on_both_stores
async def test_an_unreadable_task_is_listed_as_last_known_and_says_so(site):
    def get(params):
        if params["id"] == "working-1":
            raise Refusal(-32603, "It broke")
        if params["id"] == "working-2":
            return web.Response(status=500)
        return site.agent.tasks[params["id"]]

    await site.start()
    await make(site, 4, "working")
    site.agent.tasks["working-0"]["status"]["state"] = "asleep"
    site.agent.on["tasks/get"] = get
    page = await site.ann.result("ListTasks", includeArtifacts=True)
    sound, *unreadable = page["tasks"]
    assert (sound["artifacts"], "metadata" in sound) == ([], False)
    assert all(task.pop("metadata")["a2a-bridge/parked"]["unreadable"] for task in unreadable)
    assert unreadable == [V10.task("working", id=f"working-{number}") for number in (2, 1, 0)]
    assert page["pageSize"] == 4  # The Java client wants the number of tasks, not the 50 allowed.
