"""HTTP messages as bytes. Nothing is checked, so that they can be as wrong as a test needs."""

import json

CHUNKED = {"Content-Length": None, "Transfer-Encoding": "chunked"}
GZIP = {"Content-Encoding": "gzip"}


def encode(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def head(first_line, headers):
    """Each character becomes one byte. A header whose value is None is left out."""
    lines = [f"{name}: {value}" for name, value in headers.items() if value is not None]
    return "\r\n".join([first_line, *lines, "", ""]).encode("latin-1")


def whole(first_line, headers, body):
    body = encode(body)
    usual = {"Content-Type": "application/json", "Content-Length": len(body)}
    return head(first_line, usual | headers) + body


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def padded(body, size):
    """The same JSON value in exactly `size` bytes."""
    text = encode(body)
    return text[:-1].ljust(size - 1) + text[-1:]
