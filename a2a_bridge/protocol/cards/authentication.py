"""0.1's `authentication`, which only names schemes. Any one of them will do."""

from contextlib import suppress
from typing import Any

from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.cards.security import Requirement, read_scheme
from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.hub import Json

_USUAL_KEY_HEADER = "X-API-Key"


def read_authentication(given: Any, schemes: dict[str, Json]) -> list[Requirement]:
    """Adds to `schemes` those that it names and that the card does not define."""
    details = given if type(given) is dict else {}
    wanted = {_plain(name): name for name in _names(given)}
    aliases = {name: {_plain(name), _plain(_name_of(scheme))} for name, scheme in schemes.items()}
    defined = set().union(*aliases.values())
    added = {
        name: _scheme_named(name, details) for plain, name in wanted.items() if plain not in defined
    }
    schemes |= added
    return [{name: []} for name in schemes if name in added or aliases[name] & wanted.keys()]


def write_authentication(
    own: Any, schemes: dict[str, Json], requirements: list[Requirement]
) -> Json:
    """The agent's `own` stays, if it is well formed and asks for something."""
    written = own if type(own) is dict else {}
    if _names(own) and written.get("schemes") == _names(own):
        return written
    required = {name for requirement in requirements for name in requirement}
    names = {_name_of(schemes[name]) if name in schemes else name for name in required}
    return written | {"schemes": sorted(names)}


def _names(given: Any) -> list[str]:
    """Cards write a name, a list of them, or objects that hold them."""
    if type(given) is dict:
        keys = ("schemes", "scheme", "type", "name")
        return _names(next((given[key] for key in keys if given.get(key)), None))
    if type(given) is list:
        return [name for one in given for name in _names(one)]
    return [given] if type(given) is str and _plain(given) not in ("", "none", "public") else []


def _scheme_named(name: str, details: Json) -> Json:
    if _plain(name) != "apikey":
        return {"type": "http", "scheme": "Bearer" if "oauth" in _plain(name) else name}
    # The specification suggests JSON text in `credentials`. Some cards have a field of their own.
    stated = details.get("credentials")
    with suppress(Malformed):
        stated = jsontext.loads(stated.encode()) if type(stated) is str else stated
    place = stated if type(stated) is dict else {}
    header = place.get("name") or details.get("apiKeyHeader") or _USUAL_KEY_HEADER
    return read_scheme({"type": "apiKey", "in": place.get("in"), "name": header})


def _name_of(scheme: Json) -> str:
    return str(scheme.get("scheme") or scheme["type"])


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
