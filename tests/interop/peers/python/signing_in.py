"""Credentials for the SDKs' own AuthInterceptor, which decides from the card where they go."""

import httpx
from a2a.client import CredentialService
from driving import connections


class Credentials(CredentialService):
    """`schemes` has the card's schemes by name, and `held` a `key` or an OAuth `client`."""

    def __init__(self, schemes, held):
        self.schemes = schemes
        self.held = held

    async def get_credentials(self, security_scheme_name, context):
        scheme = self.schemes[security_scheme_name]
        if "openIdConnectUrl" not in scheme or "client" not in self.held:
            return self.held.get("key") if "name" in scheme else None
        http = httpx.AsyncClient(transport=connections)
        metadata = (await http.get(scheme["openIdConnectUrl"])).json()
        form, client = {"grant_type": "client_credentials"}, tuple(self.held["client"])
        grant = await http.post(metadata["token_endpoint"], data=form, auth=client)
        return grant.json()["access_token"]
