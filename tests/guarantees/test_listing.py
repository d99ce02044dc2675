import asyncio

import pytest
from aiohttp import web

from ..support.agents import streaming
from ..support.cards import card
from ..support.wire import V03, V10, moment


class Desk:
    """A 0.3 agent on which each message makes the task that its text describes."""

    def __init__(self, agent, caller):
        self.agent, self.anonymous = agent, caller
        self.ann, self.bob = (
            caller.having(Authorization=f"Bearer {who}") for who in ("ann", "bob")
        )
        agent.on["message/send"] = lambda params: agent.tasks[params["message"]["parts"][0]["text"]]

    def put(self, name, second, state="completed", **fields):
        self.agent.tasks[name] = V03.task(state, moment(second), id=name, **fields)

    async def make(self, name, second, state="completed", by=None, tenant=None, **fields):
        self.put(name, second, state, **fields)
        params = {"message": V10.message(name), "configuration": {"returnImmediately": True}}
        await (by or self.ann).result("SendMessage", tenant=tenant, **params)

    async def names(self, by=None, **params):
        page = await (by or self.ann).result("ListTasks", **params)
        return "".join(task["id"] for task in page["tasks"])


@pytest.fixture
async def desk(world):
    return Desk(*await world.pair("0.3"))


async def test_pages_follow_the_status_time_and_end_with_an_empty_token(desk):
    for name, second in zip("abcde", [3, 1, 5, 2, 4], strict=True):
        await desk.make(name, second)
    pages, token = [], ""
    while not pages or token:
        page = await desk.ann.result("ListTasks", pageSize=2, pageToken=token)
        pages.append(
            ("".join(task["id"] for task in page["tasks"]), page["pageSize"], page["totalSize"])
        )
        token = page["nextPageToken"]
    assert pages == [("ce", 2, 5), ("ad", 2, 5), ("b", 1, 5)]


async def test_filters(desk):
    await desk.make("a", 1)
    await desk.make("b", 2, "failed")
    await desk.make("c", 3, contextId="other")
    assert await desk.names(contextId="c") == "ba"
    assert await desk.names(status="TASK_STATE_COMPLETED") == "ca"
    assert await desk.names(statusTimestampAfter="2026-01-01T01:00:02+01:00") == "cb"
    assert (
        await desk.names(contextId="c", status="TASK_STATE_FAILED", statusTimestampAfter=moment(3))
        == ""
    )


async def test_artifacts_and_history_come_as_asked(desk):
    await desk.make(
        "a", 1, artifacts=[V03.artifact("x")], history=[V03.message("1"), V03.message("2")]
    )
    await desk.make("b", 2)
    plain = (await desk.ann.result("ListTasks"))["tasks"][1]
    assert ("artifacts" in plain, len(plain["history"])) == (False, 2)
    bare, full = (await desk.ann.result("ListTasks", includeArtifacts=True, historyLength=1))[
        "tasks"
    ]
    assert (bare["artifacts"], full["artifacts"]) == ([], [V10.artifact("x")])
    assert full["history"] == [V10.message("2")]


async def test_the_agent_stays_the_authority(desk):
    for second, name in enumerate("abcd"):
        await desk.make(name, second, "working" if name == "a" else "completed")
    desk.put("a", 9, "failed")
    del desk.agent.tasks["d"], desk.agent.tasks["c"]
    assert await desk.names(status="TASK_STATE_FAILED") == "a"
    page = await desk.ann.result("ListTasks", pageSize=2)
    assert ([task["id"] for task in page["tasks"]], page["totalSize"]) == (["a", "b"], 2)


async def test_an_agent_that_fails_fails_the_list_and_drops_nothing(desk):
    await desk.make("a", 1)
    working, desk.agent.on["tasks/get"] = (
        desk.agent.on["tasks/get"],
        lambda _: web.Response(status=401),
    )
    assert (await desk.ann.post("ListTasks", {})).status == 401
    desk.agent.on["tasks/get"] = working
    assert await desk.names() == "a"


async def test_at_most_eight_gets_run_at_once(desk):
    for second in range(20):
        await desk.make(f"t{second}", second)
    running = []

    async def slow_get(params):
        running.append((running[-1] if running else 0) + 1)
        await asyncio.sleep(0.05)
        running.append(running[-1] - 1)
        return desk.agent.tasks[params["id"]]

    desk.agent.on["tasks/get"] = slow_get
    await desk.names()
    assert 1 < max(running) <= 8


async def test_a_task_belongs_to_whoever_made_it_whatever_others_do_with_it(desk):
    await desk.make("a", 1, "input-required")
    await desk.make("b", 2, by=desk.bob)
    await desk.bob.result("GetTask", id="a")
    await desk.bob.result("SendMessage", message=V10.message("a", taskId="a"))
    await desk.bob.result("message/send", message=V03.message("a"))
    assert (await desk.names(), await desk.names(desk.bob)) == ("a", "b")
    assert await desk.names(desk.anonymous, contextId="c") == ""


async def test_a_page_token_is_of_no_use_to_another_caller(desk):
    await desk.make("a", 1)
    await desk.make("b", 2)
    token = (await desk.ann.result("ListTasks", pageSize=1))["nextPageToken"]
    for caller, given in [(desk.bob, token), (desk.ann, token[2:]), (desk.ann, "é")]:
        assert "pageToken" in (await caller.error("ListTasks", pageToken=given))["message"]


async def test_tenants_are_kept_apart(desk):
    await desk.make("a", 1, tenant="one")
    assert [await desk.names(tenant=tenant) for tenant in ("one", "two", None)] == ["a", "", ""]


@pytest.mark.parametrize(("listed", "expected"), [(False, ""), (True, "a")])
async def test_an_anonymous_caller_must_name_the_context(world, listed, expected):
    desk = Desk(*await world.pair("0.3", list_anonymous_tasks=listed))
    await desk.make("a", 1, by=desk.anonymous)
    assert await desk.names(desk.anonymous) == expected
    assert await desk.names(desk.anonymous, contextId="c") == "a"


@pytest.mark.parametrize(
    ("place", "shown"),
    [("header", lambda key: {"K": key}), ("cookie", lambda key: {"Cookie": f"K={key}"})],
)
async def test_a_key_that_the_card_names_is_an_identity(desk, place, shown):
    desk.agent.set_card(
        card("0.3", securitySchemes={"key": {"type": "apiKey", "in": place, "name": "K"}})
    )
    one, other = (desk.anonymous.having(**shown(key)) for key in "12")
    await desk.make("a", 1, by=one)
    assert (await desk.names(one), await desk.names(other, contextId="c")) == ("a", "")


@pytest.mark.parametrize(("proxies", "expected"), [(["127.0.0.1"], "a"), ([], "")])
async def test_a_trusted_name_outlasts_a_token(world, proxies, expected):
    desk = Desk(*await world.pair("0.3", {"trusted_proxies": proxies}, caller_header="X-User"))
    await desk.make("a", 1, by=desk.ann.having(X_User="ann"))
    assert await desk.names(desk.bob.having(X_User="ann")) == expected


async def test_streamed_and_passed_through_tasks_are_listed_too(desk):
    for second, name in enumerate("abc"):
        desk.put(name, second)
    desk.agent.on["message/stream"] = streaming(desk.agent.tasks["a"])
    await desk.ann.events("SendStreamingMessage", message=V10.message())
    desk.agent.on["message/stream"] = streaming(desk.agent.tasks["b"])
    await desk.ann.events("message/stream", message=V03.message())
    await desk.ann.result("message/send", message=V03.message("c"))
    assert await desk.names() == "cba"
