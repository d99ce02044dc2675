"""A reverse proxy that makes an A2A agent of one version look native to callers of any other.

The names here are the whole public surface. Everything in the subpackages may change.
"""

from a2a_bridge.app.bridge import create_app
from a2a_bridge.config import ConfigError, load_config
from a2a_bridge.protocol.translation import TranslationError, translate

__all__ = ["ConfigError", "TranslationError", "create_app", "load_config", "translate"]
