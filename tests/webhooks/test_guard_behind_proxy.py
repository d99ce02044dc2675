"""An outbound proxy is no way round the guard. Names are looked up by a stand-in."""

import pytest

from a2a_bridge.config import Push, Timeouts
from a2a_bridge.webhooks.guard import Guard
from a2a_bridge.webhooks.sender import WebhookSender
from tests.process.test_outbound_proxy import proxy  # noqa: F401
from tests.webhooks.test_guard import StandIn


@pytest.mark.parametrize(
    ("allowed", "outcome", "dialled"),
    [
        ([], "forbidden", []),
        (["127.0.0.2"], "delivered", ["127.0.0.2"]),
        (["hooks.example"], "delivered", ["hooks.example"]),
    ],
)
async def test_the_proxy_gets_only_a_checked_address_or_a_listed_name(
    world,
    proxy,  # noqa: F811
    monkeypatch,
    allowed,
    outcome,
    dialled,
):
    webhook = await world.webhook()
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    sender = WebhookSender(Guard(Push(allow_hosts=allowed), StandIn("127.0.0.2")), Timeouts())
    config = {"url": webhook.url.replace("127.0.0.1", "hooks.example")}

    assert (await sender.post(config, b"{}", {}))[0] == outcome

    await sender.close()
    assert [target for _, target, _ in proxy.asked] == [
        webhook.url.replace("127.0.0.1", host) for host in dialled
    ]
    assert all(headers["Host"].startswith("hooks.example:") for _, _, headers in proxy.asked)
