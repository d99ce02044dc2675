import json
import time
from urllib.parse import quote

import pytest

from a2a_bridge import load_config
from a2a_bridge.protocol.errors import A2AError
from a2a_bridge.webhooks.urls import RelayUrls, conceal

TOKEN = "~a2ahook~" + "a_-9" * 10 + "xyz"
URL = f"https://bridge.example:8443/a2a/~relay/r/{TOKEN}"


def urls(**settings):
    config = load_config({"routes": [{"name": "r", "upstream": "http://127.0.0.1:9"}]} | settings)
    urls = RelayUrls(config, config.routes[0])
    urls.listener = ("0.0.0.0", 8080)
    return urls


@pytest.mark.parametrize(
    ("settings", "base"),
    [
        ({}, "http://127.0.0.1:8080"),
        ({"public_url": "https://public.example/"}, "https://public.example"),
        ({"public_url": "https://p.example", "push": {"relay_url": "http://in:1"}}, "http://in:1"),
    ],
)
async def test_the_base_of_a_relay_url(settings, base, logs):
    url = await urls(**settings).url(TOKEN)
    assert (url, urls().token_in(url)) == (f"{base}/~relay/r/{TOKEN}", TOKEN)
    assert len(logs) == (0 if settings else 1)


async def test_a_replica_does_not_give_out_its_own_address():
    with pytest.raises(A2AError, match=r"push\.relay_url"):
        await urls(store="redis://store.invalid", secret="s" * 16).url(TOKEN)


@pytest.mark.parametrize("quoted", [URL, URL.replace("/", "\\/"), quote(URL, safe=""), TOKEN])
def test_a_relay_url_is_hidden_however_it_is_quoted(quoted):
    body = f'{{"message": "See http://docs.example, not {quoted} again"}}'.encode()
    assert json.loads(conceal(body)) == {"message": "See http://docs.example, not [webhook] again"}


def test_text_that_nearly_matches_is_cleared_quickly():
    body, started = b"http:~relay/~a2ahook~ " * 200_000, time.process_time()
    assert conceal(body) is body
    assert time.process_time() - started < 1
