"""Agent cards: read however sloppy they are, and written anew to point at the bridge."""

from a2a_bridge.protocol.cards.reading import Card, Interface, read_card
from a2a_bridge.protocol.cards.writing import as_version, combined_card, v1_card, with_bare_scopes

__all__ = [
    "WELL_KNOWN",
    "Card",
    "Interface",
    "as_version",
    "combined_card",
    "read_card",
    "v1_card",
    "with_bare_scopes",
]

WELL_KNOWN = ("/.well-known/agent-card.json", "/.well-known/agent.json")
