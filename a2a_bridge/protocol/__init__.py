"""A2A as values and bytes, with no I/O.

The *hub* is A2A 1.0 as plain JSON values (`hub`). Everything else converts to and from it:

- a *dialect* is the shape of objects: 1.0, 0.3, 0.3 in its proto style, and 0.1 (`dialects`);
- a *binding* is the envelope around them: JSON-RPC, HTTP+JSON or gRPC (`bindings`);
- cards have rules of their own (`cards`), and streams a framing (`sse`).

Conversions work in place and in one pass, so whoever hands over a value gives it away. Readers
recognise a value by its shape, whatever its sender claims to speak. Writers write only what their
version defines, plus the unknown fields that came along. Every name and code comes from the
YAML tables in `mappings/`, through `vocabulary`.
"""
