"""Webhooks in the caller's version, from an agent that calls them in its own.

The agent is given an unguessable relay URL in place of the caller's (`urls`, `registrations`).
What it posts there (`relay`) is traced to its config (`matching`) and stored (`outbox`, `queues`).
One replica at a time then takes each webhook's notifications in order (`delivery`), keeps the task
from going backwards (`folding`, `progress`) and posts them (`sender`), but only to addresses that
the operator allows (`guard`).

The agent never learns the caller's URL or credentials, nor the caller the relay's URL.
"""
