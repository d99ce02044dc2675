"""The migration page as Chromium sees it, after a little traffic of every kind."""

import json
import re
import time

import pytest

from a2a_bridge.telemetry.evidence.model import MAX_CLIENTS, ClientUsage, Evidence, Need
from tests.faults.harness.speakers import V0_3, V1_0
from tests.faults.harness.stage import Stage
from tests.process.browser import DESKTOP, PHONE, Browser
from tests.process.evidence import plant, quiet_week

SECRET = "hunter2-hunter2-hunter2"
HOSTILE_NAME = '<img src=x onerror="document.title=1">Billing'
HOSTILE_CLIENT = "</td><script>document.title=1</script>" + "W" * 80
TRACE = "0af7651916cd43dd8448eb211c80319c"
PAGES = ["", "routes/billing", "routes/crowded"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("bridge")) as stage:
        found = {"version": "auto", "endpoint": None}
        billing = stage.add_route(V1_0, V0_3, name="billing", agent=found)
        billing.settings["upstream"] += f"/?key={SECRET}"
        billing.agent.name = HOSTILE_NAME
        crowded, done, sick = (stage.add_route(name=name) for name in ("crowded", "done", "sick"))
        for route in (billing, crowded, done, sick):
            route.agent.open()
            route.agent.on_call = answer_messages_only
        sick.agent.on_call = lambda request: request.respond(503, b"")
        stage.add_route(name="dead")
        stage.configure(secret=SECRET)
        plant(stage.bridge, {"done": quiet_week(), "crowded": Evidence(clients=crowd())})
        stage.serve(secret=SECRET)
        call_in_both_versions(billing)
        assert sick.call().status == 503
        for route in stage.routes:  # The overview would wait only briefly for the agents' checks.
            stage.admin(f"/routes/{route.name}")
        yield f"http://127.0.0.1:{stage.admin_port}/"


def crowd():
    now = time.time()
    names = (f"crowd/{number}" for number in range(MAX_CLIENTS + 7))
    return [ClientUsage(name, "1.0", "", now, 0, 1, Need.CARD, now) for name in names]


def answer_messages_only(request):
    if request.body["method"] == "message/send":
        request.answer()
    elif request.body["method"] == "tasks/get":
        request.refuse(-32001, f"Task not found {SECRET}")  # which confirms the version to a probe
    else:
        request.refuse(-32601, "Method not found")


def call_in_both_versions(route):
    how = {"text": SECRET, "query": f"?key={SECRET}"}
    for client in ("modern/2", "modern/2", HOSTILE_CLIENT):
        headers = {"User-Agent": client, "Authorization": f"Bearer {SECRET}"}
        assert route.call(headers=headers, **how).answer() == "pong"
    webhook = {"url": f"{route.agent.url}/{SECRET}", "token": SECRET}
    with_webhook = route.body(configuration={"taskPushNotificationConfig": webhook})
    modern = {"User-Agent": "modern/2", "traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}
    assert route.call(body=with_webhook, headers=modern).answer() == "pong"
    assert route.call("get", headers=modern).error().code == -32001
    for _ in range(25):
        assert route.call(body=route.body(message={"messageId": "1"}), headers=modern).error()
    route.caller = V0_3
    for _ in range(10):
        assert route.call(headers={"User-Agent": "native/1"}).answer() == "pong"
    for junk in (b"hello", b"{}", json.dumps(route.body() | {"method": "nothing"}).encode()):
        assert b"error" in route.call(body=junk, headers={"User-Agent": "scanner"}).body


def test_the_overview_puts_the_routes_that_need_attention_first(browser, site):
    browser.visit(site)

    groups = browser.each("section", "[...one.querySelectorAll('h2, th a')].map(a => a.innerText)")
    assert groups == [
        ["Need attention", "dead", "sick"],
        ["Can do without the bridge", "done"],
        ["Still need the bridge", "billing", "crowded"],
    ]
    assert browser.each("nav b", "one.innerText") == ["2", "1", "3", "1"]
    assert browser.each("a[href='routes/billing#failures']", "one.innerText")[0].startswith(
        "invalid_params"
    )
    assert browser.each("tbody .badge", "one.innerText") == [
        *("Unknown", "Down"),
        *("Needed", "Failing"),
        *("Not needed", "OK"),
        *("Needed", "OK") * 2,
    ]


def test_a_route_shows_its_verdict_and_its_agent(browser, site):
    browser.visit(site + "routes/billing")

    assert re.match("Verdict Needed .* a caller needed translating", browser.text("#verdict"))
    assert "1 webhook relay" in browser.text("#verdict")
    assert "Live relays 1" in browser.text("#webhooks")
    ((instance, speaks, state),) = browser.rows("#instances")
    assert instance.endswith(HOSTILE_NAME)
    assert (speaks, state.split()[0]) == ("0.3 over JSON-RPC", "Answers")


def test_the_clients_are_those_that_would_break_and_junk_is_none(browser, site):
    browser.visit(site + "routes/billing")

    assert [row[:4] for row in browser.rows("#clients")] == [
        ["modern/2 at 127.0.0.1", "1.0 over JSON-RPC", "needed translating", "29"],
        [f"{HOSTILE_CLIENT} at 127.0.0.1", "1.0 over JSON-RPC", "needed translating", "1"],
    ]
    assert "Not counted: 3 requests" in browser.text("#traffic")


def test_the_charts_show_the_calls_by_version_and_need(browser, site):
    browser.visit(site + "routes/billing")

    keys = ["1.0, needed the bridge: 30", "0.3, native: 10"]
    assert browser.each(".key", "one.innerText") == keys * 2
    # The calls may fall into two bars, so this adds up the heights of a series.
    heights = (
        "[...one.getAttribute('d').matchAll(/v-([0-9.]+)/g)].reduce((sum, m) => sum + +m[1], 0)"
    )
    needed, native = browser.each("figure:last-child path", heights)
    assert needed / native == pytest.approx(3, rel=0.05)
    assert min(browser.each("figure path", "one.getBoundingClientRect().height")) > 20


def test_failures_are_grouped_and_name_client_task_and_trace(browser, site):
    repeated, rare = browser.visit(site + "routes/billing").rows("#failures")

    assert repeated[0].startswith("invalid_params Invalid parameters: message.")
    assert repeated[1] == "25"
    assert rare[0].startswith("task_not_found The agent's own error")
    assert rare[3] == f"modern/2 at 127.0.0.1 task task-1 trace {TRACE}"


def test_a_list_that_is_cut_says_so(browser, site):
    assert "and 1,005 more, not shown here" in browser.visit(site).text("main")

    browser.visit(site + "routes/crowded")

    assert len(browser.rows("#clients")) == 200
    assert "the latest 200 of 1,000" in browser.text("#clients > p")
    assert "Up to 7 more clients" in browser.text("#clients > p")


@pytest.mark.parametrize("path", PAGES)
def test_foreign_text_stays_text_and_nothing_else_is_loaded_or_shown(browser, site, path):
    browser.visit(site + path)

    assert browser.each("img, script", "one.outerHTML") == []
    assert [url for url in browser.requested if not url.endswith("favicon.ico")] == [site + path]
    assert SECRET not in browser.evaluate("document.documentElement.outerHTML")


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize("path", PAGES[:2])
def test_nothing_sticks_out_or_is_squeezed(browser, site, path, width):
    browser.visit(site + path, width)

    assert browser.evaluate("document.documentElement.scrollWidth") == width
    cells = "tbody th, tbody td, section"
    assert not any(browser.each(cells, "one.scrollWidth > one.clientWidth"))
    assert min(browser.each(cells, "one.clientWidth")) > (100 if width == DESKTOP else 280)


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = [int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(",")]
    linear = [one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in parts]
    return sum(one * weight for one, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast_in_both_schemes(browser, site, scheme):
    colours = """{
        let ground = one;
        while (getComputedStyle(ground).backgroundColor.startsWith('rgba'))
            ground = ground.parentNode;
        return [getComputedStyle(one).color, getComputedStyle(ground).backgroundColor];
    }"""
    for path in PAGES[:2]:
        pairs = browser.visit(site + path, scheme=scheme).each("body, body *", colours)

        assert (luminance(pairs[0][1]) < 0.5) == (scheme == "dark")
        for pair in set(map(tuple, pairs)):
            darker, lighter = sorted(map(luminance, pair))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def test_the_keyboard_reaches_a_route_and_comes_back(browser, site):
    browser.visit(site)
    for _ in range(5):  # past the four totals
        browser.press("Tab")
    assert browser.each(":focus", "getComputedStyle(one).outlineStyle") == ["solid"]

    browser.press("Enter")
    browser.wait_for(site + "routes/dead")
    assert "cannot be reached" in browser.text("#health")

    browser.press("Tab")
    browser.press("Enter")
    browser.wait_for(site)
