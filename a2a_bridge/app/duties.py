"""What the bridge does for a route besides translating. All of it would end with the bridge."""

from a2a_bridge.config import Config, RouteConfig


def duties_of(config: Config, route: RouteConfig) -> list[str]:
    """Each completes "the bridge ...", for the page and `report`."""
    tls = config.tls
    duties = {
        "checks callers' credentials (auth)": route.auth and route.auth.is_required,
        "checks callers' certificates (tls.client_ca_file)": tls and tls.client_ca_file,
        "keeps callers from each other's tasks (ownership)": route.checks_owners,
        "keeps each task on its instance (upstream)": len(route.instances) > 1,
        "lends the agent's credentials": route.lends_credentials,
        "names the caller to the agent (agent.caller_header)": route.agent.caller_header,
        f"supplies {' and '.join(route.emulate)} (emulate)": route.emulate,
        "mends calls in the agent's own version (mend)": route.mend,
        "makes every send wait (always_wait)": route.always_wait,
        "signs the card (signing)": config.signing,
        "lets browsers call (cors)": config.cors.origins,
        "adds TLS (tls)": tls and route.url.startswith("http:"),
    }
    return [duty for duty, applies in duties.items() if applies]
