"""`auth`, the agent's credentials, the rule on lending them, and `defaults`."""

import pytest
import yaml

from a2a_bridge import ConfigError, load_config

from ..process.certificates import Authority

JWT = "{issuer: 'https://id.example', audience: agents}"
OAUTH = "{token_url: 'https://id.example/token', client_id: bridge, client_secret: hunter2}"
LENDS = "agent: {headers: {Authorization: Bearer hunter2}}"


def load(*routes, top=""):
    lines = [f"- {{name: r{n}, upstream: 'http://a', {keys}}}" for n, keys in enumerate(routes)]
    return load_config(yaml.safe_load("\n".join([top, "routes:", *lines])))


def faults(*routes, top=""):
    with pytest.raises(ConfigError) as raised:
        load(*routes, top=top)
    assert "hunter2" not in str(raised.value)
    return raised.value.faults


@pytest.mark.parametrize(
    ("route", "fault"),
    [
        ("auth: {}", "auth: needs jwt or api_keys"),
        ("auth: {jwt: {issuer: , audience: }}", "auth: needs jwt or api_keys"),
        ("auth: {api_keys: {admin: '${UNSET:-}'}}", "auth: needs jwt or api_keys"),
        ("auth: {api_key_header: X-Key}", "auth: needs jwt or api_keys"),
        ("auth: hunter2", "auth: must be the word none, or a mapping"),
        ("auth: false", "auth: must be a mapping"),
        ("auth: {jwt: {issuer: 'https://id.example'}}", "auth.jwt.audience: is required"),
        ("auth: {jwt: {issuer: 'https://a', audience: []}}", "auth.jwt.audience: must have"),
        ("auth: {jwt: {issuer: id.example, audience: a}}", "auth.jwt: needs jwks_url"),
        ("auth: {jwt: {issuer: 'https://a', audience: a, jwks_uri: x}}", "did you mean jwks_url?"),
        ("auth: {api_keys: {crm: }}", "auth.api_keys.crm: must be a key"),
        ("auth: {api_keys: {crm: ' '}}", "auth.api_keys.crm: must be a key"),
        ("auth: {api_keys: {crm: hunter2é}}", "auth.api_keys.crm: must be a key"),
        ("auth: {api_keys: [hunter2]}", "auth.api_keys: must be a mapping"),
        ("auth: {api_keys: {a: hunter2, b: [k, hunter2]}}", "gives a and b the same key"),
        ("agent: {oauth: {client_id: a, client_secret: hunter2}}", "oauth.token_url: is required"),
        ("agent: {token_file: /no/token}", "agent.token_file: there is no file"),
        (f"agent: {{oauth: {OAUTH}, headers: {{authorization: a}}}}", "may set the header"),
        ("agent: {caller_header: X-Who, headers: {x-who: a}}", "may set the header x-who"),
        (f"{LENDS}, auth: {{jwt: {JWT[:-1]}, forward: true}}}}", "forward cannot work"),
    ],
)
def test_a_fault_names_its_cause(route, fault):
    [found] = faults(route)
    assert found.startswith("routes[0]") and fault in found


def test_auth_as_people_type_it():
    routes = load("Auth: ' None '", "AUTH: {API_Keys: {' CRM ': ' k1 '}}", "auth: ").routes

    assert [route.verifies_callers for route in routes] == [False, True, False]
    assert [key.get_secret_value() for key in routes[1].auth.api_keys["CRM"]] == ["k1"]


def test_a_config_shows_no_secret_when_printed():
    shared = f"defaults: {{auth: {{api_keys: {{crm: hunter2}}}}, agent: {{oauth: {OAUTH}}}}}"

    assert "hunter2" not in repr(load("", top=shared))


class TestLending:
    @pytest.mark.parametrize("listen", ["0.0.0.0:80", "':80'", "'[::]:80'", "bridge.internal:80"])
    @pytest.mark.parametrize("lends", [LENDS, f"agent: {{oauth: {OAUTH}}}"])
    def test_a_route_that_others_can_reach_must_say_who_may_call(self, listen, lends):
        [fault] = faults("", lends, top=f"listen: {listen}")

        assert fault.startswith("routes[1]: lends") and fault.endswith("auth: none")

    def test_files_are_lent_too(self, tmp_path):
        files = Authority(tmp_path / "ca").issue("bridge")
        lending = [f"agent: {{tls: {files}}}", f"agent: {{token_file: {files['key_file']}}}"]

        assert len(faults(*lending, top="listen: 0.0.0.0:80")) == 2

    def test_a_header_that_no_proxy_may_set_guards_nothing(self):
        assert faults(f"{LENDS}, caller_header: X-User", top="listen: 0.0.0.0:80")

    @pytest.mark.parametrize(
        ("top", "guard"),
        [
            ("listen: 127.0.0.2:80", ""),
            ("listen: '[::1]:80'", ""),
            ("listen: LocalHost:80", ""),
            ("listen: 0.0.0.0:80", "auth: none"),
            ("listen: 0.0.0.0:80", f"auth: {{jwt: {JWT}}}"),
            ("listen: 0.0.0.0:80\ndefaults: {auth: none}", ""),
            ("listen: 0.0.0.0:80\ntrusted_proxies: 10.0.0.0/8", "caller_header: X-User"),
        ],
    )
    def test_any_of_these_says_it(self, top, guard):
        assert load(f"{LENDS}, {guard}", top=top).routes[0].lends_credentials

    def test_so_does_a_client_ca(self, tmp_path):
        files = Authority(tmp_path / "ca").issue("bridge")
        tls = files | {"client_ca_file": files["cert_file"]}

        assert load(LENDS, top=f"listen: 0.0.0.0:80\ntls: {tls}").routes[0].lends_credentials
        assert faults(LENDS, top=f"listen: 0.0.0.0:80\ntls: {files}")


class TestDefaults:
    SHARED = f"""
Defaults:
  auth: {{jwt: {JWT}, api_keys: {{crm: k1}}}}
  versions: ["1.0", "0.3"]
  timeouts: {{reply: 7}}
  agent: {{oauth: {OAUTH}, headers: {{X-Team: a, X-Site: b}}}}
timeouts: {{reply: 1, connect: 2}}
"""

    def test_a_route_is_as_if_it_were_written_out(self):
        written = f"auth: {{jwt: {JWT}}}, mend: true"

        assert load("", top=f"defaults: {{{written}}}").routes == load(written).routes

    def test_its_own_wins_key_by_key(self):
        own = (
            "AUTH: {jwt: {Audience: payroll, issuer: }, api_keys: {ops: k2}}, versions: ['0.1'], "
            "agent: {headers: {x-team: c}}, timeouts: {request: 3}"
        )

        route, other = load(own, "auth: ", top=self.SHARED).routes

        assert (route.auth.jwt.issuer, route.auth.jwt.audience) == (
            "https://id.example",
            ["payroll"],
        )
        assert (list(route.auth.api_keys), route.versions) == (["crm", "ops"], ["0.1"])
        assert route.agent.headers == {"X-Site": "b", "x-team": "c"}
        assert (route.timeouts.reply, route.timeouts.connect, route.timeouts.request) == (7, 2, 3)
        assert (other.auth.jwt.audience, list(other.auth.api_keys)) == (["agents"], ["crm"])

    def test_none_removes_a_default(self):
        removals = "auth: {jwt: none}, agent: {oauth: None, headers: {X-Team: none}}"

        route, public = load(removals, "auth: none", top=self.SHARED).routes

        assert (route.auth.jwt, list(route.auth.api_keys)) == (None, ["crm"])
        assert (route.agent.oauth, route.agent.headers) == (None, {"X-Site": "b"})
        assert public.auth and not public.verifies_callers

    def test_none_with_no_default_to_remove_names_no_header(self):
        [route] = load("caller_header: none, agent: {caller_header: None}").routes

        assert (route.caller_header, route.agent.caller_header) == (None, None)
        assert not route.verifies_callers

    def test_removing_every_credential_does_not_open_a_route(self):
        [fault] = faults("auth: {jwt: none, api_keys: none}", top=self.SHARED)

        assert fault.startswith("routes[0].auth: needs jwt or api_keys")

    def test_a_fault_is_reported_once_where_it_is_written(self):
        shared = (
            "defaults: {auth: {jwt: {issuer: 'https://a'}}, mned: true, path: /a, "
            "timeouts: {reply: '${UNSET}'}}"
        )

        assert faults(*[""] * 49, "limits: {body_bytes: 0}", top=shared) == [
            "defaults.timeouts.reply: the environment variable UNSET is not set, or is empty",
            "defaults.auth.jwt.audience: is required",
            "defaults.mned: is not a known key here; did you mean mend?",
            "routes[49].limits.body_bytes: must be greater than 0",
            "defaults.path: cannot be shared; set it on each route",
        ]

    @pytest.mark.parametrize("shared", ["[a]", "text", "{agent: 1}", "{auth: {}}"])
    def test_other_shapes_are_faults(self, shared):
        [fault] = faults("", "", top=f"defaults: {shared}")

        assert fault.startswith("defaults")
