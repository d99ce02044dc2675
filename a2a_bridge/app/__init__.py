"""Builds a running bridge from a config, and starts, reloads and drains it.

A `Bridge` lives as long as the process, and holds the store and the tallies. Each route of its
config is a `RunningRoute`, which a reload replaces while the calls under way finish on the old one.
"""
