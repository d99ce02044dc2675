"""One configured route: all that the steps need to serve its calls. `app` builds it."""

from dataclasses import dataclass

from a2a_bridge.agent.agent import Agent
from a2a_bridge.agent.instances import Instances
from a2a_bridge.callers.credentials import Authenticator
from a2a_bridge.callers.ownership import Ownership
from a2a_bridge.callers.proxies import TrustedProxies, proxy_headers
from a2a_bridge.config import RouteConfig
from a2a_bridge.guarantees.dispatch import Guarantees
from a2a_bridge.pipeline.cards import Cards
from a2a_bridge.pipeline.exchange import Exchange
from a2a_bridge.pipeline.observers import ObserverFactory
from a2a_bridge.protocol.negotiation import Negotiator
from a2a_bridge.store import Keys
from a2a_bridge.telemetry.records import Recorder
from a2a_bridge.telemetry.stats import RouteStats


@dataclass(eq=False)
class Route:
    settings: RouteConfig
    via: str  # This is its entry in the header of that name.
    proxies: TrustedProxies
    keys: Keys
    agent: Agent | Instances
    guarantees: Guarantees
    cards: Cards
    stats: RouteStats
    recorder: Recorder
    authenticator: Authenticator | None = None
    # The route lends credentials and has no `auth`, so a trusted proxy must name each caller.
    requires_named_caller: bool = False

    def __post_init__(self) -> None:
        self.name, self.prefix = self.settings.name, self.settings.prefix
        self.negotiator = Negotiator(
            self.settings.versions, self.settings.rest_base64, self.settings.checks_owners
        )
        self.proxy_headers = proxy_headers(self.settings.caller_header)
        self.instances = self.agent if isinstance(self.agent, Instances) else None
        index = self.guarantees.route_index
        self.ownership = Ownership(index) if self.settings.checks_owners else None
        self.exchanges: set[Exchange] = set()  # These are the calls under way.
        self.observers: list[ObserverFactory] = []  # All routes of a bridge share one list.
