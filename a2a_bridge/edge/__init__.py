"""Where callers arrive: bytes and headers in, a call on the pipeline, bytes out."""
