"""A real Prometheus runs the documented queries, the alert rules and the dashboard's queries."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from tests.faults.harness.speakers import V0_3, V1_0
from tests.faults.harness.stage import Stage
from tests.process.scraping import samples
from tests.support.process import free_port, is_listening, wait_until
from tests.support.redis_server import RedisServer

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/prometheus-alerts.yaml"
RULES = {one["alert"]: one for one in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
DOCS = (ROOT / "docs/monitoring.md").read_text()
DOCUMENTED = re.search(r"```promql\n(.*?)```", DOCS, re.DOTALL)[1].split("\n\n")
PANELS = json.loads((ROOT / "deploy/grafana-dashboard.json").read_text())["panels"]


class Prometheus:
    def __init__(self, folder, target):
        if not (program := shutil.which("prometheus")):
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("Prometheus is not on PATH, so the queries and alerts are not tested")
        self.port = free_port()
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "250ms"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [
                {"job_name": "a2a-bridge", "static_configs": [{"targets": [target]}]}
            ],
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        flags = [
            f"--config.file={folder}/prometheus.yaml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address=127.0.0.1:{self.port}",
            "--log.level=error",
        ]
        self.process = subprocess.Popen([program, *flags])

    def ask(self, path, **query):
        """None until it is ready."""
        wait_until(lambda: is_listening(self.port), "Prometheus")
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}?{urlencode(query)}"
        try:
            with urlopen(url, timeout=10) as response:
                return json.load(response)["data"]
        except HTTPError as error:
            assert error.code == 503, error.read()

    def result(self, query):
        """Each series' labels, once there is one whose value is a number."""

        def series():
            found = (self.ask("query", query=query) or {}).get("result", [])
            return [one["metric"] for one in found if one["value"][1] != "NaN"]

        return wait_until(series, query, 60)

    def alerts(self):
        """Those whose condition holds, each with its route. Some then wait before they fire."""
        active = self.ask("alerts")["alerts"]
        assert not [one for one in active if re.search("<|  ", one["annotations"]["summary"])]
        return {(one["labels"]["alertname"], one["labels"].get("route")) for one in active}

    def wait_for_alerts(self, *expected):
        wait_until(lambda: self.alerts() >= set(expected), f"the alerts {expected}", 60)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    redis = RedisServer(folder)
    with Stage(folder) as stage:
        prometheus = Prometheus(folder, f"127.0.0.1:{stage.admin_port}")
        redis.start()
        try:
            routes = {name: stage.add_route(V1_0, V0_3, name=name) for name in ("good", "sick")}
            routes["strict"] = stage.add_route(V0_3, V1_0, name="strict", versions=["1.0"])
            for route in routes.values():
                route.agent.open()
            routes["sick"].agent.on_call = lambda request: request.respond(503, b"")
            stage.add_route(name="dead")
            relay = {
                "store": redis.url,
                "secret": "sixteen characters",
                "public_url": stage.bridge.url,
            }
            stage.serve(**relay)
            yield stage, routes, prometheus, redis
        finally:
            prometheus.process.kill()
            prometheus.process.wait()
            redis.stop()


def notify(route, hook_status):
    """Registers a webhook at the agent's own port, and has it answer one notification."""
    webhook = {"url": f"{route.agent.url}/{hook_status}"}
    stray = {"pushNotificationConfig": webhook}  # This field cannot cross.
    request = route.round_trip(
        body=route.body(configuration=stray | {"taskPushNotificationConfig": webhook})
    )
    relay = request.params["configuration"]["pushNotificationConfig"]["url"]
    urlopen(relay, json.dumps(request.reply()["result"]).encode(), timeout=10).close()


@pytest.fixture(scope="module")
def prometheus(scene):
    """It has scraped the bridge at rest, and then after each of two rounds of trouble."""
    stage, routes, prometheus, _ = scene
    prometheus.result("a2a_bridge_store_up == 1")
    wait_until(lambda: prometheus.alerts() <= {("A2ABridgeAgentDown", "dead")}, "no alert at rest")
    good = routes["good"].agent
    for_test = good.on_call
    good.on_call = lambda request: (
        for_test(request)
        if request.target == b"/rpc"
        else request.respond(int(request.target[1:]), b"")
    )
    for turn, hook_status in enumerate((410, 500), 1):
        notify(routes["good"], hook_status)
        assert routes["sick"].call().status == 503
        assert routes["strict"].call().error().code == -32009
        prometheus.result(f'a2a_bridge_calls_total{{route="strict"}} == {turn}')
    stage.admin("/")
    return prometheus


def test_the_documented_queries_find_what_they_promise(prometheus):
    routes = [{one["route"] for one in prometheus.result(query)} for query in DOCUMENTED]

    assert routes == [
        {"good", "sick", "strict", "dead"},
        {"good", "sick"},
        {"good", "sick", "strict"},
        {"good", "sick"},
        {"sick"},
    ]


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_each_panel_has_data_and_the_labels_of_its_legend(prometheus, panel):
    for target in panel["targets"]:
        query = target["expr"].replace("$route", ".+").replace("$__rate_interval", "5m")

        for labels in prometheus.result(query):
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels)


def test_the_docs_list_every_metric(scene, prometheus):
    names = {re.sub("_(bucket|count|sum)$", "", one.name) for one in samples(scene[0])}
    table = DOCS[DOCS.index("## Metrics") : DOCS.index("## Alerts")]

    assert set(re.findall(r"`(a2a_bridge_\w+)`", table)) == {n for n in names if "a2a" in n}


def test_each_alert_is_raised_by_its_trouble(scene, prometheus):
    stage, _, _, redis = scene
    raised = {
        ("A2ABridgeAgentDown", "dead"),
        ("A2ABridgeCallsFailing", "sick"),
        ("A2ABridgeCallersRefusedForVersion", "strict"),
        ("A2ABridgeWebhooksLost", "good"),
    }
    prometheus.wait_for_alerts(*raised)
    assert {one for one in prometheus.alerts() if one[1]} == raised
    # No test can wait for these two thresholds, so they are lowered.
    lowered = ("A2ABridgeWebhooksWaiting", "A2ABridgeBusy")
    for name in lowered:
        assert len(prometheus.result(re.sub(r"> [\d.]+$", "> 0", RULES[name]["expr"]))) == 1

    stage.bridge.config_file.write_text("routes: []")
    prometheus.wait_for_alerts(("A2ABridgeReloadFailed", None))
    redis.stop()
    prometheus.wait_for_alerts(("A2ABridgeStoreDown", None))
    stage.bridge.stop()
    prometheus.wait_for_alerts(("A2ABridgeDown", None))

    others = {"A2ABridgeReloadFailed", "A2ABridgeStoreDown", "A2ABridgeDown", *lowered}
    assert others | {name for name, _ in raised} == set(RULES)
