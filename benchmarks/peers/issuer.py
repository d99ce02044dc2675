"""An issuer of tokens, in the benchmark's own process."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import NamedTuple

import orjson
from joserfc import jwk, jwt

from benchmarks.peers import http
from benchmarks.peers.versions import Json
from benchmarks.processes import HOST

_AUDIENCE = "https://agents.example"
_LIFE_SECONDS = 3600


class Issuer(NamedTuple):
    url: str
    key: jwk.RSAKey

    @property
    def jwt_settings(self) -> Json:
        return {"issuer": self.url, "audience": _AUDIENCE, "jwks_url": self.url}

    @property
    def oauth_settings(self) -> Json:
        return {"token_url": self.url, "client_id": "bridge", "client_secret": "secret"}

    def token(self, name: str) -> str:
        """RS256 and about 1 KB, as the large providers make them."""
        claims = {"iss": self.url, "aud": _AUDIENCE, "sub": name, "jti": str(uuid.uuid4())}
        rest = {"exp": time.time() + _LIFE_SECONDS, "groups": [f"group-{n}" for n in range(30)]}
        return jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims | rest, self.key)


@asynccontextmanager
async def issuing() -> AsyncIterator[Issuer]:
    """Any GET gets the keys, and any POST a token."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            (verb, *_), headers = await http.read_head(reader)
            await http.read_body(reader, headers)
            grant = {"access_token": issuer.token("bridge"), "expires_in": _LIFE_SECONDS}
            content = {"keys": [issuer.key.as_dict(private=False)]} if verb == "GET" else grant
            writer.write(http.whole("HTTP/1.1 200 OK", {}, orjson.dumps(content)))

    async with await asyncio.start_server(answer, HOST, 0) as server:
        port = server.sockets[0].getsockname()[1]
        issuer = Issuer(f"http://{HOST}:{port}", jwk.RSAKey.generate_key(auto_kid=True))
        yield issuer
