"""The gRPC binding: protobuf messages, method paths and statuses. It needs the `grpc` extra.

`binding` is the `Binding`. It converts with `messages` (`values` and `scalars` have the rules, and
`wire` the limits), and for 0.3 with `resource_names`. `status` reads and writes errors.
"""
