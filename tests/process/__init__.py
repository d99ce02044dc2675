"""The bridge as an operator meets it: signals, reloads, TLS, commands, metrics and its page.

Callers and agents are the scripted ones of `tests.faults.harness`.
"""
