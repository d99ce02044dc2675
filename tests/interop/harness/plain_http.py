"""HTTP with no SDK in the way."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit


def fetch(url, body=None, version=None, method=None, seconds=60):
    """By default GETs, or POSTs a JSON body. Returns the status and the text of the reply."""
    address = urlsplit(url)
    headers = {"Content-Type": "application/json"} | ({"A2A-Version": version} if version else {})
    method = method or ("POST" if body else "GET")
    with closing(HTTPConnection(address.netloc, timeout=seconds)) as connection:
        connection.request(method, address.path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def fetch_json(url, body=None, version=None):
    status, text = fetch(url, body, version)
    assert status == 200, text
    return json.loads(text)


def rpc(url, method, params, version=None):
    return fetch_json(url, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, version)
