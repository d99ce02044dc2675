"""Stores that the first release wrote, dumped command by command. Never regenerate them.

On each of two routes, ann made the tasks `hooked` (with a webhook), `passed` (given one later) and
`rented` (under a tenant), and bob made `aliased` in 0.1. `relays` is what the agent was given.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import redis

from ..support.memory_agent import listed
from ..support.wire import V03, V10, moment

NAMES = ("hooked", "passed", "rented", "aliased")
HEADERS = {"plain": "Authorization", "named": "X-User"}


@pytest.fixture(params=["sqlite", "redis"])
def released(request, tmp_path):
    """The store's settings, and the webhook configs that the agent holds."""
    dump = json.loads((Path(__file__).parent / "released" / f"{request.param}.json").read_text())
    if request.param == "sqlite":
        with closing(sqlite3.connect(tmp_path / "bridge.sqlite3")) as database:
            database.executescript("\n".join(dump["commands"]))
        return {}, dump["relays"]
    url = request.getfixturevalue("redis_server").url
    with redis.from_url(url) as client:
        for command in dump["commands"]:
            words = (bytes.fromhex(w[4:]) if w.startswith("hex:") else w for w in command)
            client.execute_command(*words)
    return {"store": url}, dump["relays"]


@pytest.mark.parametrize("route", HEADERS)
async def test_a_released_store_opens_whole(world, released, route, monkeypatch):
    (store, relays), webhook, agent = released, await world.webhook(), await world.agent("0.3")
    monkeypatch.setenv("http_proxy", webhook.url)  # So it stands in for hook.invalid.
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    hooked, passed, rented, aliased = names = [f"{route} {name}" for name in NAMES]
    for name in names:
        agent.tasks[name] = V03.task("input-required", moment(9), id=name, contextId=f"of {name}")
    agent.on["message/send"] = agent.tasks[hooked]
    settings = store | {"secret": "the secret of the release", "trusted_proxies": ["127.0.0.1"]}
    settings["push"] = {"allow_hosts": ["hook.invalid"], "allow_public": False}
    verified = {"caller_header": "X-User"} if route == "named" else {}
    caller = await world.bridge(agent, settings, name=route, path="/r", **verified)
    ann, bob = (caller.having(**{HEADERS[route]: name}) for name in ("ann", "bob"))

    if verified:  # This comes first, so that it rests on nothing that this release has written.
        for name, tenant in ((hooked, None), (rented, "acme")):
            for ids in ({"taskId": name}, {"contextId": f"of {name}"}):
                error = await bob.error("SendMessage", message=V10.message(**ids), tenant=tenant)
                assert error["code"] == -32001
        assert agent.got("message/send") == []
        assert await ann.result("SendMessage", message=V10.message(contextId=f"of {hooked}"))

    assert await listed(ann) == {hooked, passed}
    assert await listed(ann, tenant="acme") == {rented}
    assert await listed(bob) == {aliased}
    assert (await bob.result("tasks/get", id="mine"))["sessionId"] == f"of {aliased}"
    for name in (hooked, passed):
        url = relays[name]["url"].replace("http://bridge.invalid", caller.url.removesuffix("/r"))
        assert await world.notify(url, V03.task(id=name, contextId=f"of {name}")) < 300
        body, headers = await webhook.next()
        assert (body["task"]["id"], headers["X-A2A-Notification-Token"]) == (name, "tok")
