"""Names are answered by a stand-in resolver, and only loopback is ever dialled."""

import socket

import pytest
from aiohttp.abc import AbstractResolver

from a2a_bridge.config import Push, Timeouts
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.webhooks.guard import Forbidden, Guard
from a2a_bridge.webhooks.sender import WebhookSender

PUBLIC = ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
NOT_PUBLIC = [
    *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1"),
    *("192.0.0.192", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1", "fd00::1", "ff02::1"),
    *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::", "fec0::1"),
]


class StandIn(AbstractResolver):
    def __init__(self, *addresses):
        self.addresses, self.asked = list(addresses), []

    async def resolve(self, host, port=0, family=socket.AF_INET):
        self.asked.append(host)
        entry = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [entry | {"host": address} for address in self.addresses]

    async def close(self):
        pass


def url_of(address):
    return {"url": f"https://[{address}]/" if ":" in address else f"https://{address}/"}


async def dialled(push, *addresses, name="hooks.example"):
    return [one["host"] for one in await Guard(push, StandIn(*addresses)).resolve(name)]


@pytest.mark.parametrize(
    "address", [*NOT_PUBLIC, "2130706433", "127.1", "0x7f000001", "0177.0.0.1"]
)
def test_a_literal_that_is_not_public_is_refused(address):
    with pytest.raises(Malformed, match="may not call"):
        Guard(Push(), StandIn()).check(url_of(address))


@pytest.mark.parametrize("address", PUBLIC)
def test_a_public_literal_passes_unless_allow_public_is_off(address):
    assert Guard(Push(), StandIn()).check(url_of(address)).scheme == "https"
    with pytest.raises(Malformed, match="may not call"):
        Guard(Push(allow_public=False), StandIn()).check(url_of(address))


@pytest.mark.parametrize("url", ["ftp://hooks.example/", "hooks.example", "http://", "http://[x"])
def test_only_http_is_a_webhook(url):
    with pytest.raises(Malformed, match="url"):
        Guard(Push(), StandIn()).check({"url": url})


async def test_a_name_gives_only_its_allowed_addresses():
    assert await dialled(Push(), *NOT_PUBLIC, *PUBLIC) == PUBLIC
    assert await dialled(Push(allow_hosts=["10.1.0.0/16"]), *NOT_PUBLIC) == ["10.1.2.3"]
    assert await dialled(
        Push(allow_hosts=["Hooks.Example"]), "10.9.9.9", name="hooks.example."
    ) == ["10.9.9.9"]
    with pytest.raises(Forbidden):
        await dialled(Push(allow_hosts=["hooks.example"]), *NOT_PUBLIC, name="a.hooks.example")


async def test_with_allow_public_off_an_unlisted_name_is_not_looked_up():
    resolver = StandIn(*PUBLIC)
    with pytest.raises(Forbidden):
        await Guard(Push(allow_public=False), resolver).resolve("hooks.example")
    assert resolver.asked == []


async def test_a_name_with_only_forbidden_addresses_is_refused_at_registration():
    with pytest.raises(Malformed, match=r"push\.allow_hosts"):
        await Guard(Push(), StandIn(*NOT_PUBLIC)).check_new_webhook(
            {"url": "https://hooks.example/"}
        )


@pytest.mark.parametrize("name", ["localhost", "hooks", "Hooks.Internal.", "a.svc.cluster.local"])
async def test_with_allow_public_off_a_private_name_is_refused_with_no_look_up(name):
    resolver = StandIn("10.0.0.1")
    with pytest.raises(Malformed, match=r"push\.allow_hosts"):
        await Guard(Push(allow_public=False), resolver).check_new_webhook(
            {"url": f"https://{name}/"}
        )
    assert resolver.asked == []


async def test_a_name_that_is_listed_or_public_or_not_found_is_admitted():
    class Unanswered(StandIn):
        async def resolve(self, host, *_):
            self.asked.append(host)
            raise socket.gaierror

    for push, resolver, look_ups in [
        (Push(allow_hosts=["hooks.example"]), StandIn("10.0.0.1"), 0),
        (Push(), StandIn("10.0.0.1", *PUBLIC), 1),
        (Push(), Unanswered(), 1),
        (Push(allow_public=False), StandIn(*PUBLIC), 0),
    ]:
        guard = Guard(push, resolver)
        for _ in range(2):
            await guard.check_new_webhook({"url": "https://hooks.example/"})
        assert len(resolver.asked) == look_ups


async def test_a_name_is_judged_at_each_delivery_on_the_address_dialled(world):
    webhook, resolver = await world.webhook(), StandIn("127.0.0.1")
    config = {"url": webhook.url.replace("127.0.0.1", "hooks.example")}
    outcomes = []
    for push in (Push(), Push(allow_hosts=["127.0.0.1"])):
        sender = WebhookSender(Guard(push, resolver), Timeouts())
        outcome, _ = await sender.post(config, b"{}", {})
        outcomes.append((outcome, webhook.received.qsize()))
        await sender.close()
    assert outcomes == [("forbidden", 0), ("delivered", 1)]
    assert resolver.asked == ["hooks.example"] * 2  # so no second look-up could answer otherwise
