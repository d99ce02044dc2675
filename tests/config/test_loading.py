import pytest

from a2a_bridge import ConfigError, load_config

MINIMAL = "routes:\n  - name: billing\n    upstream: http://billing:9999\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "bridge.yaml"
        path.write_bytes(text.encode(encoding))
        return load_config(path)

    return load


@pytest.fixture
def faults(load):
    def faults(text, encoding="utf-8"):
        with pytest.raises(ConfigError) as raised:
            load(text, encoding)
        return raised.value.faults

    return faults


def test_three_lines_are_enough(load):
    config = load(MINIMAL)
    [route] = config.routes
    assert (config.listen, route.prefix) == ("127.0.0.1:8080", "/billing")
    assert route.versions == ["1.0", "0.3", "0.1"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MINIMAL.replace("\n", "\r\n"), "utf-8"),
        (MINIMAL, "utf-8-sig"),
        (MINIMAL, "utf-16"),
        (MINIMAL.replace("\n", "  \n") + "\n\n", "utf-8"),
        (MINIMAL.replace("routes", "Routes").replace("name", "NAME"), "utf-8"),
        (MINIMAL.replace("http://billing:9999", '" HTTP://Billing:9999 "'), "utf-8"),
        (
            MINIMAL + "    caller_header:\n    agent: {endpoint: }\ntls: {cert_file: }\n",
            "utf-8",
        ),
    ],
)
def test_a_file_as_people_save_it(load, text, encoding):
    assert load(text, encoding) == load(MINIMAL)


def test_a_section_whose_keys_are_all_blank_is_not_set(load):
    assert load(MINIMAL + "signing: {key_file: , key_id: }") == load(MINIMAL)


def test_a_tilde_that_names_no_user_is_part_of_the_path(load, tmp_path):
    assert load(MINIMAL + "state_dir: ~no-such-user/x").state_dir == tmp_path / "~no-such-user/x"


def test_values_as_people_type_them(load):
    config = load(
        "log: {level: INFO}\nlisten: 9000\nroutes:\n"
        "  - {name: 007, path: a/b/, upstream: 'http://a', versions: [0.2.5, 1.0],\n"
        "     always_wait: Yes,\n"
        "     agent: {version: 1.0, binding: JSONRPC, headers: {X-Pin: 0123, X-On: true}}}\n"
    )
    [route] = config.routes
    assert (route.name, route.prefix, route.versions) == ("007", "/a/b", ["1.0", "0.3"])
    assert (route.always_wait, route.agent.version, route.agent.binding) == (True, "1.0", "jsonrpc")
    assert route.agent.headers == {"X-Pin": "0123", "X-On": "true"}


def test_every_fault_is_reported_at_once_with_its_path(faults):
    assert faults(
        "listen: nowhere\nstore: redis://r\ntimeouts: {conect: 1, reply: -1}\nroutes:\n"
        "  - {name: a, upstream: 'billing:9999', versions: [1.10]}\n"
        "  - {name: b, path: /a/, upstream: '${NOT_SET_ANYWHERE}'}\n"
        "  - {upstream: 'http://c', agent: {tls: {ca_file: /no/ca.pem}}}\n"
    ) == [
        "routes[1].upstream: the environment variable NOT_SET_ANYWHERE is not set, or is empty",
        "listen: must be HOST:PORT, such as 127.0.0.1:8080",
        "timeouts.reply: must be greater than 0",
        "timeouts.conect: is not a known key here; did you mean connect?",
        "routes[0].upstream: must be a URL that starts with http:// or https://",
        "routes[0].versions[0]: must be '1.0', '0.3' or '0.1'",
        "routes[2].name: is required",
        "routes[2].agent.tls.ca_file: there is no file /no/ca.pem",
        "secret: is required with store, since every replica needs the same one",
        "routes[1].path: /a is also that of routes[0]",
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "routes: is required"),
        ("- a", "the top level: must be a mapping"),
        ("routes:\n\t- name: a", "line 2, column 1: not valid YAML"),
        (
            MINIMAL + MINIMAL,
            'line 4, column 1: not valid YAML in UTF-8: found duplicate key "routes"',
        ),
        (MINIMAL + "Routes: []", "has the same key twice"),
        (MINIMAL + "    path: /healthz", "routes[0].path: is one of the bridge's own paths"),
        (MINIMAL + "    path: /a/../b", "routes[0].path: may hold only"),
        (MINIMAL + "cors: {origins: 'https://a.example/app'}", "must be an origin with no path"),
        (MINIMAL + "push: {allow_hosts: ['hooks:8080']}", "push.allow_hosts[0]: must be a host"),
        (MINIMAL + "trusted_proxies: [proxy]", "trusted_proxies[0]: must be an IP address"),
        (MINIMAL + "signing: {key_file: bridge.yaml, key_id: k}", "signing: key_file must be"),
        (MINIMAL + "tls: {cert_file: bridge.yaml, key_file: bridge.yaml}", "tls: needs PEM files"),
        (MINIMAL + "timeouts: {reply: .inf}", "timeouts.reply: must be"),
        ("routes: &r [*r]", "refers to itself"),
        ("%YAML 1.3\n---\n" + MINIMAL, "not valid YAML"),
        (MINIMAL + 'listen: "\\UFFFFFFFF"', "not valid YAML"),
        (MINIMAL + "secret: *abcdefghijklmnopq", "put the value in quotes"),
        (MINIMAL + "secret: short", "secret: must have at least 16 characters"),
        (MINIMAL + "listen: 127.0.0..1:0", "listen: must be HOST:PORT"),
        (MINIMAL + "public_url: http://a..b", "public_url: must have a valid host name"),
        (MINIMAL + "store: redis://r:port/0", "store: has a bad port"),
        (MINIMAL + "cors: {origins: 'https://*.a.example'}", "no path or wildcard"),
        (MINIMAL + "    agent: {endpoint: '//rpc:x'}", "routes[0].agent.endpoint: "),
        (MINIMAL + f"    agent: {{tls: {{ca_file: {'a' * 300}}}}}", "File name too long"),
    ],
)
def test_a_fault_names_its_cause(faults, text, complaint):
    assert complaint in faults(text)[0]


def test_another_encoding_is_named(faults):
    assert "UTF-8" in faults(MINIMAL + "# café", "latin-1")[0]


@pytest.mark.parametrize(
    "line",
    [
        "secret: hunter2",
        "secret: hunter2\nsecret: hunter2",
        'secret: "hunter2',
        "store: http://:hunter2@r",
        "public_url: https://me:hunter2@a",
        "store: redis://:hunter2/x@r",
        "secret: *hunter2",
        "secret: !hunter2",
        "secret: !hunter2!x",
        "secret: ${hunter2:?}",
        'signing: {key_id: k, key_file: "-----BEGIN PRIVATE KEY----- hunter2"}',
    ],
)
def test_no_fault_quotes_a_secret(faults, line):
    assert "hunter2" not in repr(faults(MINIMAL + line))


def test_variables_expand_after_parsing(load, monkeypatch):
    monkeypatch.setenv("TOKEN", "a: b # ${NOT_AGAIN}\n")
    headers = "{A: 'Bearer ${TOKEN}', B: '${UNSET:-usual}', C: '$${KEPT}'}"
    config = load(MINIMAL + f"    agent: {{headers: {headers}}}\nretention: ${{UNSET:-60}}")
    expected = {"A": "Bearer a: b # ${NOT_AGAIN}", "B": "usual", "C": "${KEPT}"}
    assert (config.routes[0].agent.headers, config.retention) == (expected, 60)


@pytest.mark.parametrize("form", ["${A:?set it}", "${A:x}", "${A-x}", "${A:-${B}}", "${A", "${}"])
def test_another_form_of_variable_is_never_taken_for_text(faults, monkeypatch, form):
    monkeypatch.setenv("A", "a")
    monkeypatch.setenv("B", "b")
    [fault] = faults(MINIMAL + f"secret: 'long enough as it is {form}'")
    assert fault.startswith("secret: may hold ${VAR} or ${VAR:-fallback}")


def test_only_keys_of_the_same_section_are_suggested(faults):
    assert faults(MINIMAL + "    agent: {timeout: 1, tls: {cafile: a}}\nversion: 1") == [
        "routes[0].agent.tls.cafile: is not a known key here; did you mean ca_file?",
        "routes[0].agent.timeout: is not a known key here",
        "version: is not a known key here",
    ]


def test_a_route_overrides_single_limits_and_timeouts(load):
    config = load(MINIMAL + "    timeouts: {reply: 0.5}\ntimeouts: {reply: 9, connect: 2}")
    timeouts = config.routes[0].timeouts
    assert (timeouts.reply, timeouts.connect, timeouts.request) == (0.5, 2, 30)


def test_relative_paths_start_at_the_file(load, tmp_path):
    assert load(MINIMAL + "state_dir: ./state").state_dir == tmp_path / "state"


def test_the_environment_gives_defaults_that_the_file_overrides(load, monkeypatch):
    monkeypatch.setenv("A2A_BRIDGE_LISTEN", "0.0.0.0:81")
    monkeypatch.setenv("A2A_BRIDGE_STATE_DIR", "/volume")
    assert (load(MINIMAL).listen, str(load(MINIMAL).state_dir)) == ("0.0.0.0:81", "/volume")
    assert load(MINIMAL + "listen: '[::1]:82'").listen == "[::1]:82"
