"""Cards for scripted agents."""

BASICS = {
    "name": "Ledger",
    "description": "Keeps the books",
    "version": "7",
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "capabilities": {"streaming": True, "pushNotifications": True},
    "skills": [{"id": "sum", "name": "Sum", "description": "Adds up", "tags": ["maths"]}],
}
TOKEN_URL = "https://id.example/token"


def card(speaks, url="http://agent.internal/", binding="JSONRPC", **changes):
    if speaks == "1.0":
        interface = {"url": url, "protocolBinding": binding, "protocolVersion": "1.0"}
        return BASICS | {"supportedInterfaces": [interface]} | changes
    if speaks == "0.1":
        return BASICS | {"url": url, "authentication": {"schemes": []}} | changes
    address = {"url": url, "preferredTransport": binding, "protocolVersion": f"{speaks}.0"}
    return BASICS | address | changes


SECURED_0_3 = card(
    "0.3",
    supportsAuthenticatedExtendedCard=True,
    provider={"organization": "Example", "url": "https://example.com"},
    securitySchemes={
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
        "oidc": {"type": "openIdConnect", "openIdConnectUrl": "https://id.example/"},
        "cert": {"type": "mutualTLS"},
        "oauth": {
            "type": "oauth2",
            "flows": {
                "clientCredentials": {"tokenUrl": TOKEN_URL, "scopes": {"read_all": "Read"}},
                "password": {"tokenUrl": TOKEN_URL, "scopes": {}},
            },
        },
    },
    security=[{"oauth": ["read_all"], "cert": []}, {"key": []}],
)
DEVICE_FLOW = {
    "deviceAuthorizationUrl": "https://id.example/d",
    "tokenUrl": TOKEN_URL,
    "scopes": {},
}
SECURED_1_0 = card(
    "1.0",
    capabilities={"extensions": [{"uri": "urn:x", "required": True, "params": {"snake_case": 1}}]},
    securitySchemes={
        "key": {"apiKeySecurityScheme": {"location": "query", "name": "k"}},
        "tv": {"oauth2SecurityScheme": {"flows": {"deviceCode": DEVICE_FLOW}}},
    },
    securityRequirements=[{"schemes": {"tv": {"list": ["watch"]}, "key": {}}}],
    signatures=[{"protected": "e30", "signature": "AA"}],
)
ALL = [SECURED_0_3, SECURED_1_0, card("0.1", authentication={"schemes": ["Bearer", "ApiKey"]})]
