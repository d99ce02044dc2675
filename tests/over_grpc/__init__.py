"""gRPC on either side of the real process, with the fault suite's stage and checks."""
