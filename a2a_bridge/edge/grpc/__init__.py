"""The edge for gRPC, on grpcio. It needs the `grpc` extra.

`listener` opens a port, `server` finds the route for a call, and `call` is one call as the pipeline
sees it.
"""
