"""HTTP_PROXY, HTTPS_PROXY and NO_PROXY are honoured, and `.netrc` is not."""

import socket
import socketserver
import threading
from base64 import b64encode
from contextlib import suppress
from http.client import parse_headers

import pytest
from yarl import URL

from tests.process.certificates import Authority


class Proxy(socketserver.ThreadingTCPServer):
    """It dials only loopback, whatever host it is asked for, and notes each first request."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.url = f"http://user:secret@127.0.0.1:{self.server_address[1]}"
        self.asked = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Forwarder(socketserver.StreamRequestHandler):
    def handle(self):
        verb, target, _ = self.rfile.readline().decode().split()
        headers = parse_headers(self.rfile)
        self.server.asked.append((verb, target, headers))
        url = URL(f"//{target}" if verb == "CONNECT" else target)
        with socket.create_connection(("127.0.0.1", url.port)) as onward:
            if verb == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                lines = [f"{name}: {value}\r\n" for name, value in headers.items()]
                onward.sendall(f"{verb} {url.path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode())
            threading.Thread(target=copy, args=[onward.recv, self.request], daemon=True).start()
            copy(self.rfile.read1, onward)


def copy(read, target):
    with suppress(OSError):
        while data := read(2**16):
            target.sendall(data)


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


def test_agents_are_reached_as_the_variables_say(own_stage, proxy, monkeypatch, tmp_path):
    authority = Authority(tmp_path / "authority")
    tls = {"ca_file": authority.ca_file} | authority.issue("bridge")
    plain, exempt = own_stage.add_route(), own_stage.add_route()
    secure = own_stage.add_route(agent={"tls": tls})
    secure.settings["upstream"] = secure.agent.url.replace("http", "https")
    plain.agent.open()
    exempt.agent.open()
    secure.agent.open(authority.server(authority.issue("agent")))
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password private")
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("https_proxy", proxy.url.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", f".example, 10.0.0.0/8,127.0.0.1:{exempt.agent.port}")
    own_stage.serve()

    seen = [route.round_trip().headers for route in (plain, secure, exempt)]

    ports = {URL(target if "/" in target else f"//{target}").port for _, target, _ in proxy.asked}
    assert ports == {plain.agent.port, secure.agent.port}
    credentials = {headers["Proxy-Authorization"] for _, _, headers in proxy.asked}
    assert credentials == {f"Basic {b64encode(b'user:secret').decode()}"}
    assert [headers["Authorization"] for headers in seen] == [None] * 3
    assert seen[1]["Proxy-Authorization"] is None
    assert "secret" not in own_stage.log


def test_a_network_may_be_exempt(own_stage, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")

    own_stage.route().round_trip()

    assert proxy.asked == []
