"""A `Stage` is a running bridge. Each `Route` on it has an `Agent`, and makes `Call`s."""
