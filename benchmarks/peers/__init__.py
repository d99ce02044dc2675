"""The two ends of every call. Neither uses the bridge's code, so they can judge it."""
