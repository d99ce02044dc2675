"""Finds an agent's card, and what it really speaks, with reads that change nothing.

`search` tries the `candidates` with `probes` until it has the agent's main interface. `interfaces`
then looks for those in callers' other versions and bindings. `diagnosis` does it all for `check`.
"""
