"""The transport for gRPC, on grpcio. It needs the `grpc` extra."""
