"""The gRPC binding: protobuf messages, method paths and statuses. It needs the `grpc` extra."""
