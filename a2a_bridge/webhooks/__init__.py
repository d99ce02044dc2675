"""Webhooks in the caller's version, from an agent that calls them in its own.

The agent is given an unguessable relay URL in place of the caller's (`registry`). What it posts
there is traced to its config (`matching`), translated (`relay`), kept from going backwards
(`progress`) and sent on (`courier`), but only to addresses that the operator allows (`guard`).
The agent never learns the caller's URL or credentials, nor the caller the relay's URL.
"""

from a2a_bridge.webhooks.courier import Courier
from a2a_bridge.webhooks.guard import Guard
from a2a_bridge.webhooks.registry import Registration, Registry
from a2a_bridge.webhooks.relay import Relay, unknown_webhook
from a2a_bridge.webhooks.urls import RELAY_PATH, RelayUrls, conceal, is_token, shows_relay

__all__ = [
    "RELAY_PATH",
    "Courier",
    "Guard",
    "Registration",
    "Registry",
    "Relay",
    "RelayUrls",
    "conceal",
    "is_token",
    "shows_relay",
    "unknown_webhook",
]
