"""Push configs through the relay: what the agent is told, and what callers are shown."""

from urllib.parse import urlencode

import pytest

from ..support.agents import Refusal, refusing
from ..support.wire import V03, V10

OWN = {"url": "http://127.0.0.1:1/hook", "token": "tok"}
SET, GET = "CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig"
LIST, DELETE = "ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig"
OLD = "tasks/pushNotificationConfig/"


class Keeper:
    """Gives a 0.3 agent push configs. It answers any get with its first, as Python's does."""

    def __init__(self, agent, renames):
        self.held, self._renames = {}, renames
        agent.tasks["t"] = V03.task("working")
        agent.on |= {
            f"{OLD}set": self._set,
            f"{OLD}list": lambda _: list(self.held.values()),
            f"{OLD}get": lambda _: next(iter(self.held.values())),
            f"{OLD}delete": lambda params: (
                self.held.pop(params["pushNotificationConfigId"]) and None
            ),
        }

    def _set(self, params):
        config = params["pushNotificationConfig"]
        config["id"] = f"agent-{len(self.held)}" if self._renames else config["id"]
        self.held[config["id"]] = params
        return params

    @property
    def urls(self):
        return [params["pushNotificationConfig"]["url"] for params in self.held.values()]


@pytest.fixture(params=[False, True], ids=["keeps ids", "renames ids"])
async def old(request, world):
    agent, caller = await world.pair("0.3")
    return Keeper(agent, request.param), agent, caller


async def test_configs_are_found_by_the_callers_ids(old):
    keeper, agent, caller = old
    one, two = ({"taskId": "t", "id": name} | OWN for name in ("one", "two"))
    assert [await caller.result(SET, **config) for config in (one, two)] == [one, two]
    assert "'tok'" not in repr(keeper.held) and "/hook" not in repr(keeper.held)
    assert await caller.result(GET, taskId="t", id="two") == two
    assert (await caller.error(GET, taskId="t", id="three"))["code"] == -32001
    page = await caller.result(LIST, taskId="t", pageSize=1)
    assert page["configs"] == [one]
    assert await caller.result(LIST, taskId="t", pageToken=page["nextPageToken"]) == {
        "configs": [two]
    }
    await caller.result(DELETE, taskId="t", id="one")
    assert (await caller.result(LIST, taskId="t"), len(keeper.held)) == ({"configs": [two]}, 1)
    del agent.on[f"{OLD}list"]
    assert await caller.result(GET, taskId="t", id="two") == two


async def test_a_replaced_or_deleted_config_loses_its_relay(world, old):
    keeper, agent, caller = old
    webhook = await world.webhook()
    await caller.result(SET, taskId="t", id="p", url=f"{webhook.url}/earlier")
    [replaced] = keeper.urls
    await caller.result(SET, taskId="t", id="p", url=webhook.url)
    current, delete = keeper.urls[-1], agent.on[f"{OLD}delete"]
    assert len((await caller.result(LIST, taskId="t"))["configs"]) == 1
    agent.on[f"{OLD}delete"] = refusing(-32603)
    await caller.error(DELETE, taskId="t", id="p")
    assert [await world.notify(url, V03.task()) for url in (replaced, current)] == [404, 200]
    agent.on[f"{OLD}delete"] = delete
    await caller.result(DELETE, taskId="t", id="p")
    assert await world.notify(current, V03.task()) == 404


async def test_a_caller_who_passes_through_sees_no_relay_either_and_can_revoke_it(world):
    agent, caller = await world.pair("0.3")
    keeper = Keeper(agent, renames=False)
    await caller.result(SET, taskId="t", id="p", **OWN)
    [relay_url], shown = keeper.urls, {"taskId": "t", "pushNotificationConfig": {"id": "p"} | OWN}
    assert await caller.result(f"{OLD}list", id="t") == [shown]
    assert await caller.result(f"{OLD}get", id="t") == shown
    agent.tasks["t"]["metadata"] = {"note": f"could not reach {relay_url}."}
    assert (await caller.result("tasks/get", id="t"))["metadata"] == {
        "note": "could not reach [webhook]."
    }
    await caller.result(f"{OLD}delete", id="t", pushNotificationConfigId="p")
    assert await world.notify(relay_url, V03.task()) == 404


async def test_only_its_own_caller_sees_a_configs_secrets(old):
    _, _, caller = old
    ann, bob = (caller.having(Authorization=name) for name in ("ann", "bob"))
    await ann.result(
        SET, taskId="t", id="p", authentication={"scheme": "Bearer", "credentials": "k"}, **OWN
    )
    shown = {"taskId": "t", "id": "p", "url": OWN["url"], "authentication": {"scheme": "Bearer"}}
    assert await bob.result(GET, taskId="t", id="p") == shown


async def test_a_url_that_only_looks_like_a_relays_is_left_alone(world):
    agent, caller = await world.pair("0.3")
    agent.tasks["t"] = V03.task(metadata={"see": f"https://uni.example/~relay/papers/{'a' * 43}"})
    assert (await caller.result("GetTask", id="t"))["metadata"] == agent.tasks["t"]["metadata"]


async def test_a_config_that_the_agent_refuses_is_removed_and_its_url_not_quoted(world):
    agent, caller = await world.pair("0.3")

    def quote(params):
        raise Refusal(-32602, f"Bad: {urlencode(params)}", [params])

    agent.on["message/send"] = quote
    configuration = {"taskPushNotificationConfig": OWN}
    error = await caller.error("SendMessage", message=V10.message(), configuration=configuration)
    relay_url = agent.got("message/send")[0]["configuration"]["pushNotificationConfig"]["url"]
    assert relay_url.rpartition("/")[2] not in repr(error)
    assert await world.notify(relay_url, V03.task()) == 404


async def test_a_0_3_config_with_no_id_is_the_tasks_default_one(world):
    agent, caller = await world.pair("1.0")
    held = {}
    agent.on[SET] = lambda config: held.update({config["id"]: config}) or config
    agent.on[LIST] = lambda _: {"configs": list(held.values())}

    def send(params):
        agent.on[SET](params["configuration"]["taskPushNotificationConfig"] | {"taskId": "t"})
        return {"task": V10.task("working")}

    agent.on["SendMessage"] = send
    await caller.result(
        "message/send", message=V03.message(), configuration={"pushNotificationConfig": OWN}
    )
    second = {"url": OWN["url"], "authentication": {"schemes": ["Bearer", "Basic"]}}
    await caller.result(f"{OLD}set", taskId="t", pushNotificationConfig=second)
    shown = {"taskId": "t", "pushNotificationConfig": {"id": "t"} | second}
    for name in (None, "default", "t"):
        assert await caller.result(f"{OLD}get", id="t", pushNotificationConfigId=name) == shown
    assert len(held) == 1


async def test_the_relays_base_never_comes_from_the_requests_host(world):
    agent = await world.agent("0.3")
    keeper = Keeper(agent, renames=False)
    own = await world.bridge(agent)
    public = await world.bridge(agent, {"public_url": "https://public.invalid/a2a"})
    for caller in (own, public):
        await caller.having(Host="evil.invalid").result(SET, taskId="t", **OWN)
    bases = [url.partition("/~relay/")[0] for url in keeper.urls]
    assert bases == [own.url.removesuffix("/r"), "https://public.invalid/a2a"]


@pytest.mark.parametrize(
    "config",
    [{"url": "file:///etc/hosts"}, {"url": "http://10.0.0.1/"}, OWN | {"token": "a\r\nX: b"}],
)
async def test_a_forbidden_webhook_is_refused_before_the_agent_hears_of_it(world, config):
    agent, caller = await world.pair("0.3")
    assert (await caller.error(SET, taskId="t", **config))["code"] == -32602
    assert agent.got(f"{OLD}set") == []


async def test_a_0_1_agent_holds_one_config_and_may_test_its_url_first(world):
    agent, caller = await world.pair("0.1")
    await caller.card()
    webhook, held = await world.webhook(), {}
    agent.tasks["t"] = task = {"id": "t", "sessionId": "c", "status": {"state": "completed"}}
    agent.on["tasks/pushNotification/set"] = lambda params: held.update(params) or params
    agent.on["tasks/pushNotification/get"] = lambda _: held
    config = await caller.result(SET, taskId="t", id="p", url=webhook.url)
    assert await caller.result(LIST, taskId="t") == {"configs": [config]}
    url = held["pushNotificationConfig"]["url"]
    assert (await world.caller(url).http("GET", "?validationToken=abc")).body == b"abc"
    assert (await world.caller(url + "x").http("GET", "?validationToken=abc")).status == 404
    assert await world.notify(url, task) == 200
    assert (await webhook.next())[0] == {"task": V10.task()}
