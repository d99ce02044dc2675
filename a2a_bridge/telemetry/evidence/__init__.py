"""The evidence on whether a route still needs the bridge, from all replicas and across restarts.

Each process keeps a `tally` of what it sees, and adds it now and then to the route's one record in
the store (`stored`). Both hold an `Evidence` (`model`). `verdict` and `health` draw conclusions
from that, with no I/O and with the time passed in.
"""
