"""What a route's card asks of callers, where that is not what the agent asks of the bridge."""

from dataclasses import replace

from a2a_bridge.config import RouteConfig
from a2a_bridge.config.auth import Auth
from a2a_bridge.protocol.cards import Card
from a2a_bridge.protocol.cards.security import Requirement
from a2a_bridge.protocol.hub import Json

_CERTIFICATE = "client certificate"  # No header can have this name.


def with_route_security(card: Card, route: RouteConfig) -> Card:
    """Callers need the route's credentials, and whichever of the agent's the bridge passes on."""
    auth, agent = route.auth or Auth(), route.agent
    if not (auth.is_required or agent.oauth or agent.token_file):
        return card
    lent, withheld = _lent(card, route), _withheld(card, route)
    schemes = {name: one for name, one in card.schemes.items() if name not in lent | withheld}
    own: list[Requirement] = []
    for name, scheme in _own_schemes(auth).items():
        while name in schemes:
            name += "_"
        schemes[name] = scheme
        own.append({name: []})

    def for_callers(requirements: list[Requirement]) -> list[Requirement]:
        left = _left_to_callers(requirements, lent, withheld) or [{}]
        return [ours | theirs for ours in own or [{}] for theirs in left if ours or theirs]

    # A 0.1 card's `authentication` is written anew from the requirements.
    fields = {name: value for name, value in card.fields.items() if name != "authentication"}
    fields["skills"] = [dict(skill) for skill in fields["skills"]]
    for skill in fields["skills"]:
        if "security" in skill and (needed := for_callers(skill.pop("security"))):
            skill["security"] = needed
    return replace(
        card, fields=fields, schemes=schemes, requirements=for_callers(card.requirements)
    )


def needs_caller_credentials(card: Card | None, route: RouteConfig) -> bool:
    """Whether the agent needs credentials of the caller's, beside those that the bridge lends."""
    if card is None:
        return False
    return bool(_left_to_callers(card.requirements, _lent(card, route), _withheld(card, route)))


def _left_to_callers(
    requirements: list[Requirement], lent: set[str], withheld: set[str]
) -> list[Requirement]:
    """What remains of the agent's alternatives. Nothing does if the bridge meets one of them."""
    possible = [one for one in requirements if not one.keys() & withheld]
    left = [{name: one[name] for name in one if name not in lent} for one in possible]
    return left if all(left) else []


def _own_schemes(auth: Auth) -> dict[str, Json]:
    """Each is enough by itself. Plain `bearer` is for clients that know no OpenID Connect."""
    schemes: dict[str, Json] = {}
    if auth.jwt and not auth.jwt.jwks_url:
        schemes["oidc"] = {"type": "openIdConnect", "openIdConnectUrl": auth.jwt.metadata_url}
    if auth.jwt:
        schemes["bearer"] = {"type": "http", "scheme": "Bearer", "bearerFormat": "JWT"}
    if auth.key_is_bearer:
        schemes["apiKey"] = {"type": "http", "scheme": "Bearer"}
    elif auth.api_keys:
        schemes["apiKey"] = {"type": "apiKey", "in": "header", "name": auth.api_key_header}
    return schemes


def _lent(card: Card, route: RouteConfig) -> set[str]:
    """The agent's schemes that the bridge has credentials for."""
    agent = route.agent
    header_names = {name.lower() for name in agent.headers}
    header_names |= {"authorization"} if agent.lends_authorization else set()
    header_names |= {_CERTIFICATE} if agent.tls and agent.tls.cert_file else set()
    return _schemes_in(card, header_names)


def _withheld(card: Card, route: RouteConfig) -> set[str]:
    """The agent's schemes that nobody can meet, since `auth` takes their header for itself."""
    auth = route.auth or Auth()
    forwarded = {"authorization"} if auth.jwt and auth.jwt.forward else set()
    return _schemes_in(card, auth.headers - forwarded) - _lent(card, route)


def _schemes_in(card: Card, header_names: set[str]) -> set[str]:
    return {name for name, scheme in card.schemes.items() if _header_of(scheme) in header_names}


def _header_of(scheme: Json) -> str:
    """The header that carries a scheme's credentials, in lower case. Blank if none does."""
    if scheme["type"] == "apiKey":
        return str(scheme["name"]).lower() if scheme["in"] == "header" else ""
    return _CERTIFICATE if scheme["type"] == "mutualTLS" else "authorization"
