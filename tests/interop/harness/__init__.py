"""Starts the peers, and lets a test talk to every one of them in the same words."""
