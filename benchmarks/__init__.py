"""What the bridge costs, measured beside its peers. Run `python -m benchmarks --help`.

    peers/        a canned agent, and a caller that checks every reply
    proxies/      what stands between the two: nginx, the floor, the SDK proxy and the bridge
    workloads.py  the traffic, and what one turn of it cost a proxy
    rounds.py     proxies take turns, so that a noisy moment spoils one round and not one proxy
    parts/        one module for each question asked

A cost is the proxy process's own CPU time or growth in memory, so the speed of the load does not
enter into it. The proxy has one core; the caller and the agent share another. Linux only.
"""
