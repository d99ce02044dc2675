"""One upstream agent. A translated call takes and returns hub values, and raises `A2AError`.

`Agent` keeps what `discovery` has found, and gives each call the `AgentClient` for the interface
that suits its caller. A client writes requests in its dialect and binding, and hands the bytes to a
`Transport`. Only `http` and `grpc` know a network library, and its exceptions end there.
"""
