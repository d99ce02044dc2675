"""What the real process writes of credentials, and what it keeps of them over a reload."""

import asyncio
import json
import signal
from base64 import b64encode

from aiohttp import web

from a2a_bridge import load_config
from a2a_bridge.app.bridge import Bridge
from a2a_bridge.app.reloading import Reloader

from ..support.agents import streaming
from ..support.issuer import CLIENT_SECRET, new_key
from ..support.process import free_port
from ..support.wire import V03, V10
from ..support.world import eventually
from .conftest import bearing, listed, made_task, send, status

KEY, WRONG_KEY, WRONG_SECRET = "key-of-the-crm", "key-of-nobody", "a-wrong-client-secret"


async def reload(bridge, config):
    bridge.configure(config)
    bridge.process.send_signal(signal.SIGHUP)
    await eventually(lambda: bridge.logged("reloaded"))


async def test_no_secret_is_logged_shown_or_stored(world, start, agent, issuer):
    admin = world.caller(f"http://127.0.0.1:{free_port()}")
    routes = [
        {"name": "r", "agent": {"oauth": issuer.oauth}},
        {"name": "wrong", "agent": {"oauth": issuer.oauth | {"client_secret": WRONG_SECRET}}},
        {"name": "forward", "auth": {"jwt": {"forward": True}}},
    ]
    settings = {
        "admin": {"listen": admin.url.removeprefix("http://"), "tap_content": True},
        "log": {"level": "debug"},
        "defaults": {"auth": {"jwt": issuer.jwt, "api_keys": {"crm": KEY}}},
        "routes": [route | {"upstream": agent.url} for route in routes],
    }
    bridge, caller = await start(agent, settings)
    await eventually(lambda: bridge.logged("serving"))
    tap = await world.session.post(f"{admin.url}/tap", json={})
    tokens = [issuer.token(), issuer.token(exp=1), issuer.token(new_key()), "not-a-jwt-at-all"]
    ann, answers = bearing(caller, tokens[0]), []
    agent.on["message/stream"] = streaming(V03.task())
    agent.on["tasks/pushNotificationConfig/set"] = lambda params: params

    for name in ("r", "wrong", "forward"):
        one = world.caller(f"{bridge.url}/{name}")
        answers += [await send(one.having(X_API_Key=key)) for key in (KEY, WRONG_KEY)]
        answers += [await send(bearing(one, token)) for token in tokens]
    assert [answer.status for answer in answers[::6]] == [200, 502, 200]
    task = await made_task(ann)
    await ann.result("CreateTaskPushNotificationConfig", taskId=task, url=f"{admin.url}/hook")
    assert await ann.events("SendStreamingMessage", message=V10.message())
    assert task in await listed(ann)
    agent.on["message/send"] = lambda _: web.Response(status=401, text=issuer.granted[-1])
    answers.append(await send(ann))
    issuer.go_down()
    answers.append(await send(bearing(caller, issuer.token(new_key()))))
    assert answers[-2].status == 502
    answers += [await admin.http("GET", path) for path in ("/", "/metrics")]
    answers.append(await ann.http("GET", "/.well-known/agent-card.json"))
    tapped = b""
    while b"credentials_refused" not in tapped.partition(task.encode())[2]:
        tapped += await tap.content.readany()
    tap.close()
    await asyncio.to_thread(bridge.stop, signal.SIGKILL)

    stored = [path.read_bytes() for path in (bridge.folder / "state").rglob("*") if path.is_file()]
    shown = [answer.body + str(answer.headers).encode() for answer in answers]
    everything = b"".join([bridge.log.encode(), tapped, *stored, *shown])
    signatures = [token.rpartition(".")[2] for token in tokens]
    for secret in (KEY, WRONG_KEY, CLIENT_SECRET, WRONG_SECRET, *signatures, *issuer.granted):
        assert secret.encode() not in everything
        assert b64encode(secret.encode()) not in everything
    assert "HTTP 401: invalid_client" in bridge.log
    assert task.encode() in b"".join(stored)


async def test_a_reload_changes_api_keys_and_keeps_what_issuers_gave(start, agent, issuer):
    def config(**api_keys):
        route = {
            "auth": {"jwt": issuer.jwt, "api_keys": api_keys},
            "agent": {"oauth": issuer.oauth},
        }
        return {"routes": [{"name": "r", "upstream": agent.url} | route]}

    bridge, caller = await start(agent, config(crm="first"))
    task = await made_task(caller.having(X_API_Key="first"))
    assert await status(bearing(caller, issuer.token())) == 200
    issuer.go_down()

    await reload(bridge, config(crm="second"))

    assert await status(caller.having(X_API_Key="first")) == 401
    assert await listed(caller.having(X_API_Key="second")) == [task]
    assert await status(bearing(caller, issuer.token())) == 200


async def test_a_reload_is_held_to_the_listener_that_is_running(tmp_path, logs):
    route = {"name": "r", "upstream": "http://127.0.0.1:1"}
    bridge = Bridge(load_config({"listen": "192.0.2.1:80", "routes": [route]}))  # It never starts.
    lending = route | {"agent": {"headers": {"Authorization": "Bearer lent"}}}
    (path := tmp_path / "bridge.yaml").write_text(json.dumps({"listen": 80, "routes": [lending]}))
    reloader = Reloader(path, bridge, print)
    reloader.requested.set()

    watching = asyncio.create_task(reloader.watch())
    await eventually(lambda: logs)
    watching.cancel()

    assert "whoever can reach 192.0.2.1:80" in logs[0]["faults"][0]
