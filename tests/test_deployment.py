"""The example config and the files in deploy/, read with the bridge's own loader."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

import pytest
import yaml
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from a2a_bridge import load_config
from a2a_bridge.config import Config, host_and_port
from a2a_bridge.config.section import sections

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "config.example.yaml"
DEPLOY = ROOT / "deploy"
IMAGE_ENVIRONMENT = dict(re.findall(r"(A2A_BRIDGE_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))
IMAGE_CONFIG = Path(IMAGE_ENVIRONMENT["A2A_BRIDGE_CONFIG"])


@pytest.fixture(autouse=True)
def as_in_the_image(monkeypatch):
    for name in re.findall(r"\$\{(\w+)", EXAMPLE.read_text()):
        monkeypatch.delenv(name, raising=False)
    for name, value in IMAGE_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def switched_on():
    return re.sub(r"(?m)^( *)# ", r"\1", EXAMPLE.read_text())


def keys_by_section(section, given):
    """Each key of a config, with the model that it belongs to."""
    for key, value in given.items():
        yield section, key
        annotation = section.model_fields[key].annotation
        for inner in sections():
            if inner in types_within(annotation):
                for one in value if isinstance(value, list) else [value]:
                    yield from keys_by_section(inner, one if isinstance(one, dict) else {})


def types_within(annotation):
    return [annotation, *(one for inner in get_args(annotation) for one in types_within(inner))]


def key_and_certificate():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=example")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return {
        "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain),
        "pem": builder.sign(key, hashes.SHA256()).public_bytes(pem),
    }


def test_the_example_is_valid_as_it_is_and_keeps_the_defaults_of_the_image():
    config = load_config(EXAMPLE)

    assert config.listen == "0.0.0.0:8080"
    assert config.state_dir == Path("/var/lib/a2a-bridge")


def test_the_example_mentions_every_key():
    known = {(section, key) for section in sections() for key in section.model_fields}

    assert set(keys_by_section(Config, yaml.safe_load(switched_on()))) == known


def test_the_example_is_valid_with_every_key_switched_on(tmp_path, monkeypatch):
    for name in ("AGENT_TOKEN", "REPORTS_KEY", "CLIENT_SECRET"):
        monkeypatch.setenv(name, "token")
    (tmp_path / "agent.token").write_text("token")
    monkeypatch.setenv("BRIDGE_SECRET", "sixteen characters")
    contents = key_and_certificate()
    for name, kind in re.findall(r"_file: (\S+\.(key|pem))", switched_on()):
        (tmp_path / name).write_bytes(contents[kind])
    (tmp_path / "config.yaml").write_text(switched_on())

    config = load_config(tmp_path / "config.yaml")

    assert config.routes[0].agent.headers == {"Authorization": "Bearer token"}
    defaults = load_config(EXAMPLE)
    for key in ("limits", "timeouts", "log", "retention"):
        assert getattr(config, key) == getattr(defaults, key)


def test_every_docker_run_in_the_docs_leaves_time_to_drain():
    commands = re.findall(r"docker run .*", (ROOT / "docs/deployment.md").read_text())
    seconds = [int(re.search(r"--stop-timeout (\d+)", command)[1]) for command in commands]

    assert min(seconds) > load_config(EXAMPLE).timeouts.drain


class TestCompose:
    @pytest.fixture
    def services(self):
        return yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]

    @pytest.fixture(params=["bridge-1", "bridge-2"])
    def bridge(self, request, services):
        return services[request.param]

    @pytest.fixture
    def config(self, bridge, monkeypatch):
        for name in bridge["environment"]:
            monkeypatch.setenv(name, "sixteen characters")
        mounts = {target: source for source, target, _ in (v.split(":") for v in bridge["volumes"])}
        return load_config(DEPLOY / mounts[str(IMAGE_CONFIG.parent)] / IMAGE_CONFIG.name)

    def test_the_config_names_what_the_file_starts(self, config, bridge, services):
        relay = URL(config.push.relay_url)

        assert {URL(config.store).host, URL(config.routes[0].upstream).host} <= set(services)
        assert relay.host in bridge["networks"]["default"]["aliases"]
        assert relay.port == host_and_port(config.listen)[1]

    def test_a_bridge_has_time_to_drain(self, config, bridge):
        assert float(bridge["stop_grace_period"].removesuffix("s")) > config.timeouts.drain

    def test_the_agent_starts_on_the_port_of_the_route(self, config, services, monkeypatch):
        ports = []
        monkeypatch.setattr(web, "run_app", lambda app, port: ports.append(port))

        exec(services["agent"]["entrypoint"][-1], {})

        assert ports == [URL(config.routes[0].upstream).port]


class TestKubernetes:
    @pytest.fixture
    def objects(self):
        documents = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
        return {document["kind"]: document for document in documents}

    @pytest.fixture
    def pod(self, objects):
        return objects["Deployment"]["spec"]["template"]["spec"]

    @pytest.fixture
    def containers(self, pod):
        return {container["name"]: container for container in pod["containers"]}

    @pytest.fixture
    def config(self, objects, tmp_path):
        path = tmp_path / IMAGE_CONFIG.name
        path.write_text(objects["ConfigMap"]["data"][IMAGE_CONFIG.name])
        return load_config(path)

    def test_the_service_the_probes_and_the_relay_reach_the_bridge(
        self, config, objects, containers
    ):
        bridge = containers["bridge"]
        ports = {port["name"]: port["containerPort"] for port in bridge["ports"]}
        reached = {
            ports[objects["Service"]["spec"]["ports"][0]["targetPort"]],
            ports[bridge["readinessProbe"]["httpGet"]["port"]],
            ports[bridge["livenessProbe"]["httpGet"]["port"]],
            URL(config.push.relay_url).port,
        }

        assert reached == {host_and_port(config.listen)[1]}

    def test_readiness_follows_the_agent_and_liveness_does_not(self, config, containers):
        ready, alive = (
            URL(containers["bridge"][probe]["httpGet"]["path"])
            for probe in ("readinessProbe", "livenessProbe")
        )

        assert (ready.path, ready.query["route"]) == ("/readyz", config.routes[0].name)
        assert str(alive) == "/healthz"

    def test_config_and_state_are_mounted_as_folders(self, config, containers):
        mounts = containers["bridge"]["volumeMounts"]
        folders = {Path(mount["mountPath"]) for mount in mounts if "subPath" not in mount}

        assert folders == {IMAGE_CONFIG.parent, config.state_dir}

    def test_the_images_user_can_write_to_any_volume(self, pod):
        group = re.search(r"USER \d+:(\d+)", (ROOT / "Dockerfile").read_text())[1]

        assert pod["securityContext"]["fsGroup"] == int(group)

    def test_the_bridge_drains_before_the_agent_stops(self, config, pod, containers):
        bridge, agent = (
            int(containers[name]["lifecycle"]["preStop"]["exec"]["command"][1])
            for name in ("bridge", "agent")
        )

        assert bridge + config.timeouts.drain <= agent < pod["terminationGracePeriodSeconds"]
