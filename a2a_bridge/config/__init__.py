"""The operator's YAML: its models, and the loader that reports its faults together."""

from a2a_bridge.config.loading import ConfigError, load_config
from a2a_bridge.config.models import (
    Config,
    Limits,
    Log,
    Push,
    RouteConfig,
    Timeouts,
    default_listen,
)
from a2a_bridge.config.values import Network, exact_url, host_and_port

__all__ = [
    "Config",
    "ConfigError",
    "Limits",
    "Log",
    "Network",
    "Push",
    "RouteConfig",
    "Timeouts",
    "default_listen",
    "exact_url",
    "host_and_port",
    "load_config",
]
