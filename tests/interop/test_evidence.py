"""Real clients are listed as needing the bridge if, and only if, their agent speaks otherwise."""

from tests.process.evidence import reported
from tests.support.process import BridgeProcess

from .harness import environments
from .harness.sdks import (
    JS_03_RPC,
    JS_10_REST,
    JS_10_RPC,
    PYTHON_03_REST,
    PYTHON_03_RPC,
    PYTHON_10_RPC,
    Pair,
    pairs,
)
from .test_pass_through import transcript

NATIVE = [
    *pairs([PYTHON_10_RPC, JS_10_RPC], [PYTHON_10_RPC, JS_10_RPC]),
    *pairs([PYTHON_03_RPC, JS_03_RPC], [PYTHON_03_RPC, JS_03_RPC]),
    Pair(JS_10_REST, JS_10_REST),
    Pair(PYTHON_03_REST, PYTHON_03_REST),
]
TRANSLATED = [Pair(PYTHON_10_RPC, PYTHON_03_RPC), Pair(PYTHON_03_RPC, PYTHON_10_RPC)]


def test_only_translated_clients_would_break(agents, connect, webhook, tmp_path):
    tried = [
        pair
        for pair in NATIVE + TRANSLATED
        if pair.agent in agents and environments.can_run(pair.client.sdk)
    ]
    routes = [agents[pair.agent].route() | {"name": str(pair)} for pair in tried]
    with BridgeProcess(tmp_path, {"routes": routes}) as bridge:
        for pair in tried:
            transcript(connect(pair.client, f"{bridge.url}/{pair}/", ""), webhook)

    reports = reported(bridge)

    assert all(report["traffic"]["calls"] > 5 for report in reports.values())
    listed = {name: [one["version"] for one in reports[name]["clients"]] for name in reports}
    assert listed == {str(pair): [pair.client.sdk.version] * (pair in TRANSLATED) for pair in tried}
    assert {name for name in reports if reports[name]["verdict"] == "needed"} == {
        *map(str, TRANSLATED)
    }
