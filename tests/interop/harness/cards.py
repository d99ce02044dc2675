"""The one card that all agents publish, spelt in each version."""

from .sdks import JS_10_GRPC

NAME = "Scripted agent"
TENANT = "upstairs"
TOKEN_URL = "https://login.example/token"
FLOWS = {"clientCredentials": {"tokenUrl": TOKEN_URL, "scopes": {"run": "Run scripts"}}}

SECURITY_03 = {
    "securitySchemes": {
        "bearer": {"type": "http", "scheme": "Bearer"},
        "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "oauth": {"type": "oauth2", "flows": FLOWS},
    },
    "security": [{"bearer": []}, {"key": [], "oauth": ["run"]}],
}

SECURITY_10 = {
    "securitySchemes": {
        "bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}},
        "key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}},
        "oauth": {"oauth2SecurityScheme": {"flows": FLOWS}},
    },
    "securityRequirements": [
        {"schemes": {"bearer": {}}},
        {"schemes": {"key": {}, "oauth": {"list": ["run"]}}},
    ],
}


def card(peer, url, skills):
    in_any_version = {
        "name": NAME,
        # Not ASCII, because the canonical forms that get signed differ in how they escape.
        "description": "Does as it is told, naïvely.",
        "version": "7.0.0",
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "capabilities": {"streaming": True, "pushNotifications": True},
        "skills": [{"id": s, "name": s, "description": s, "tags": ["test"]} for s in skills],
    }
    spell = as_10 if peer.sdk.version == "1.0" else as_03
    return spell(in_any_version, peer, url)


def as_10(common, peer, url):
    interface = {"url": url, "protocolBinding": peer.binding, "protocolVersion": "1.0"}
    if peer == JS_10_GRPC:
        # One agent has a tenant of its own, which is not the one that the bridge gives callers.
        interface["tenant"] = TENANT
    return {
        **common,
        **SECURITY_10,
        "supportedInterfaces": [interface],
        "capabilities": common["capabilities"] | {"extendedAgentCard": True},
    }


def as_03(common, peer, url):
    # The 0.2 SDK is left to state its own version.
    version = {"protocolVersion": "0.3.0"} if peer.sdk.version == "0.3" else {}
    return {
        **common,
        **SECURITY_03,
        **version,
        "url": url,
        "preferredTransport": peer.binding,
        "supportsAuthenticatedExtendedCard": True,
    }
