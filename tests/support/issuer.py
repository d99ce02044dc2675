"""An issuer of tokens on loopback, whose keys and faults a test controls."""

import asyncio
import time
import uuid
from base64 import b64decode
from urllib.parse import unquote

from aiohttp import web
from joserfc import jwk, jws, jwt

AUDIENCE = "https://agents.example"
CLIENT_ID, CLIENT_SECRET = "the bridge", "s3cret+of/the:client%"


def new_key(kind="EC", size="P-256", **parameters):
    return jwk.generate_key(kind, size, {"kid": str(uuid.uuid4())} | parameters)


class Issuer:
    """It signs with the last of `keys`. `answer`, if set, makes the response to every request."""

    def __init__(self):
        self.keys = [new_key()]
        self.other_entries = []
        self.answer = None
        self.asked = []
        self.open = asyncio.Event()
        self.open.set()
        self.grant = {"token_type": "Bearer", "expires_in": 3600}
        self.takes_basic = True
        self.forms = []
        self.granted = []

    @property
    def jwt(self):
        return {"issuer": self.url, "audience": AUDIENCE}

    @property
    def oauth(self):
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        return {"token_url": f"{self.url}/token"} | client

    @property
    def key_fetches(self):
        return self.asked.count("/keys")

    def claims(self, **changes):
        """A claim that is set to None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "ann", "exp": time.time() + 600}
        claims = usual | {"jti": str(uuid.uuid4())} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key=None, header=None, **changes):
        key = key or self.keys[-1]
        header = {"alg": "ES256", "kid": key.kid} | (header or {})
        header = {name: value for name, value in header.items() if value is not None}
        registry = jws.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
        return jwt.encode(header, self.claims(**changes), key, registry=registry)

    def go_down(self):
        self.answer = lambda: web.Response(status=500)

    async def handle(self, request):
        self.asked.append(request.path)
        if request.path == "/token":
            self.forms.append(dict(await request.post()))
        await self.open.wait()
        if self.answer:
            return self.answer()
        if request.path == "/.well-known/openid-configuration":
            return web.json_response({"issuer": self.url, "jwks_uri": f"{self.url}/keys"})
        if request.path == "/keys":
            public = [key.as_dict(private=False) for key in self.keys]
            return web.json_response({"keys": self.other_entries + public})
        if request.path == "/token":
            return self._grant(request.headers, await request.post())
        return web.Response(status=404)

    def _grant(self, headers, form):
        client = form.get("client_id"), form.get("client_secret")
        if self.takes_basic:
            pair = b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
            client = tuple(map(unquote, pair.split(":")))
        if client != (CLIENT_ID, CLIENT_SECRET):
            error = {"error": "invalid_client", "error_description": f"Who is {client}?"}
            return web.json_response(error, status=401)
        self.granted.append(f"granted-{uuid.uuid4()}")
        return web.json_response({"access_token": self.granted[-1]} | self.grant)
