"""Webhooks in the caller's version, from an agent that calls them in its own.

The agent is given an unguessable relay URL in place of the caller's (`registrations`). What it
posts there is traced to its config (`matching`), translated (`relay`), kept from going backwards
(`progress`) and sent on (`sender`), but only to addresses that the operator allows (`guard`).
The agent never learns the caller's URL or credentials, nor the caller the relay's URL.
"""
