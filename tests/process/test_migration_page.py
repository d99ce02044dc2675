"""The migration page as Chromium sees it, after a little traffic of every kind."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.faults.harness.speakers import V0_3, V1_0
from tests.faults.harness.stage import Stage
from tests.process.browser import browse, find_chromium

SECRET = "hunter2-hunter2-hunter2"
HOSTILE_NAME = '<img src=x onerror="document.title=1">Billing'
HOSTILE_CLIENT = "</td><script>document.title=1</script>"


@pytest.fixture(scope="module")
def chromium():
    return find_chromium()


@pytest.fixture(scope="module")
def scene(chromium, tmp_path_factory):
    with Stage(tmp_path_factory.mktemp("bridge")) as stage:
        found = {"version": "auto", "endpoint": None, "headers": {"X-Api-Key": SECRET}}
        billing = stage.add_route(V1_0, V0_3, name="billing", agent=found)
        billing.agent.name = HOSTILE_NAME
        billing.agent.open()
        billing.agent.on_call = answer_messages_only
        stage.add_route(name="dead")
        stage.serve(secret=SECRET)
        call_in_both_versions(billing)
        yield stage


def answer_messages_only(request):
    if "message" in request.params:
        request.answer()
    else:
        request.refuse(-32001, "Task not found")  # which confirms the version to a probe


def call_in_both_versions(route):
    how = {"text": SECRET, "query": f"?key={SECRET}"}
    webhook = {"url": f"{route.agent.url}/{SECRET}", "token": SECRET}
    with_webhook = route.body(configuration={"taskPushNotificationConfig": webhook})
    assert route.call(body=with_webhook, headers={"User-Agent": "modern/2"}).answer() == "pong"
    assert route.call(body=route.body(message={"messageId": "1"})).error().code == -32602
    route.caller = V0_3
    for client in ("legacy/1", "legacy/1", HOSTILE_CLIENT):
        headers = {"User-Agent": client, "Authorization": f"Bearer {SECRET}"}
        assert route.call(headers=headers, **how).answer() == "pong"


@pytest.fixture(scope="module")
def page(chromium, scene, tmp_path_factory):
    url = f"http://127.0.0.1:{scene.admin_port}/"
    return browse(chromium, url, tmp_path_factory.mktemp("profile"))


@pytest.fixture
def sections(page):
    return {section.all("h2")[0].text.split()[0]: section for section in page.all("section")}


def facts(section):
    terms = zip(section.all("dt"), section.all("dd"), strict=True)
    return {term.text: value.text for term, value in terms}


def rows(section, heading):
    """The rows of the table that has this column, each by its headings."""
    (table,) = (one for one in section.all("table") if heading in one.all("tr")[0].text)
    headings, *body = ([cell.text for cell in row.all("th", "td")] for row in table.all("tr"))
    return [dict(zip(headings, row, strict=True)) for row in body]


def recent_times(text):
    stamps = re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", text)
    times = [datetime.fromisoformat(f"{stamp}Z") for stamp in stamps]
    return [at for at in times if abs(datetime.now(UTC) - at) < timedelta(minutes=10)]


def test_it_names_its_process_and_its_period(page, scene):
    scope = page.all("p")[0].text

    assert f"Process {scene.bridge.process.pid} " in scope
    start, end = recent_times(scope)
    assert start <= end


def test_it_shows_the_health_and_the_detected_version_of_each_agent(sections):
    assert facts(sections["billing"])["Health"] == "Answering"
    assert facts(sections["billing"])["Speaks"].startswith("0.3 ")
    assert "cannot be reached" in facts(sections["dead"])["Health"]


def test_it_charts_the_calls_by_caller_version(sections):
    heights = Counter()
    for bar in sections["billing"].all("rect"):
        heights[bar.text.split()[-1]] += float(bar.attributes["height"])

    assert heights["1.0"] / heights["0.3"] == pytest.approx(2 / 3, abs=0.01)
    assert "1.0: 2 calls, 40% 0.3: 3 calls, 60%" in sections["billing"].text


def test_it_lists_only_the_old_clients_and_when_they_last_called(sections):
    clients = rows(sections["billing"], "User agent")

    assert [(one["User agent"], one["Version"], one["Calls"]) for one in clients] == [
        (HOSTILE_CLIENT, "0.3", "1"),
        ("legacy/1", "0.3", "2"),
    ]
    assert all(recent_times(one["Last call"]) for one in clients)


def test_it_shows_recent_translation_errors(sections):
    (error,) = rows(sections["billing"], "Error")

    assert error["Call"] == "send"
    assert "message." in error["Error"]


def test_it_counts_the_live_relays(sections):
    assert facts(sections["billing"])["Live webhook relays"] == "1"
    assert facts(sections["dead"])["Live webhook relays"] == "0"


def test_markup_from_a_card_or_a_header_stays_text(page, sections):
    assert facts(sections["billing"])["Agent"] == HOSTILE_NAME
    assert page.all("img", "script") == []


def test_it_needs_no_outside_assets(page):
    attributes = {name for element in page.all() for name in element.attributes}

    assert not attributes & {"src", "srcset", "href", "xlink:href", "data"}
    assert not re.search(r"url\(|@import", page.all("style")[0].text)


def test_it_shows_no_secret(page):
    assert SECRET not in repr(page)
