"""A channel to an agent, with the settings that a proxy needs in place of grpcio's own."""

import ssl
from pathlib import Path

import grpc
from yarl import URL

from a2a_bridge.agent.http.failures import MAX_HEADER_BYTES
from a2a_bridge.agent.http.proxies import OutboundProxies
from a2a_bridge.config import RouteConfig

# While an agent is down, its channel tries to connect this often. grpcio would wait two minutes.
RECONNECT_SECONDS = 0.25
# After large messages grpcio keeps up to 60 MB of read buffers for a connection, until it closes.
# So one with no call is closed, after between one and two times this.
IDLE_SECONDS = 15

Options = dict[str, int | str]

METADATA_LIMITS: Options = {
    "grpc.max_metadata_size": MAX_HEADER_BYTES,
    "grpc.absolute_max_metadata_size": MAX_HEADER_BYTES,
}


def open_channel(endpoint: URL, route: RouteConfig) -> grpc.aio.Channel:
    is_secure = endpoint.scheme == "grpcs"
    proxy = OutboundProxies().choose(endpoint.with_scheme("https" if is_secure else "http"))
    options: Options = METADATA_LIMITS | {
        "grpc.primary_user_agent": "a2a-bridge",
        "grpc.max_receive_message_length": min(route.limits.body_bytes, 2**31 - 1),
        "grpc.initial_reconnect_backoff_ms": int(RECONNECT_SECONDS * 1000),
        "grpc.max_reconnect_backoff_ms": int(RECONNECT_SECONDS * 1000),
        # Despite its name, this is how long one attempt to connect may take.
        "grpc.min_reconnect_backoff_ms": int(route.timeouts.connect * 1000),
        "grpc.client_idle_timeout_ms": IDLE_SECONDS * 1000,  # It also stops trying to connect.
        "grpc.dns_min_time_between_resolutions_ms": 1000,
        # A retry policy in the agent's DNS records could have a message sent twice.
        "grpc.service_config_disable_resolution": 1,
        "grpc.use_local_subchannel_pool": 1,
    }
    options |= {"grpc.http_proxy": str(proxy)} if proxy else {"grpc.enable_http_proxy": 0}
    target = f"dns:///{endpoint.raw_authority}"
    if is_secure:
        return grpc.aio.secure_channel(target, _credentials(route), list(options.items()))
    return grpc.aio.insecure_channel(target, list(options.items()))


def _credentials(route: RouteConfig) -> grpc.ChannelCredentials:
    """grpcio brings CAs of its own, but HTTP to the same agent trusts the system's."""
    tls, system = route.agent.tls, ssl.get_default_verify_paths().cafile
    ca_file = (tls and tls.ca_file) or (Path(system) if system else None)
    cert_file = tls.cert_file if tls else None
    key_file = (tls and tls.key_file) or cert_file
    files = (ca_file, key_file, cert_file)
    return grpc.ssl_channel_credentials(*(file.read_bytes() if file else None for file in files))
