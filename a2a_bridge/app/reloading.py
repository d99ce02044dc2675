"""Reloads the config on SIGHUP, and when its file changes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import structlog

from a2a_bridge.app.bridge import Bridge
from a2a_bridge.config import Config, ConfigError, load_config
from a2a_bridge.config.lending import lending_faults

log = structlog.get_logger()

_POLL_SECONDS = 1
_SETTLE_SECONDS = 0.2
_NEED_A_RESTART = ("listen", "state_dir", "store", "secret", "tls", "admin", "log", "retention")


class Reloader:
    def __init__(
        self, path: Path, bridge: Bridge, before_reload: Callable[[Config], Awaitable[None]]
    ) -> None:
        self.requested = asyncio.Event()
        self._path = path
        self._bridge = bridge
        self._before_reload = before_reload
        self._content = self._read()

    async def watch(self) -> None:
        """Compares contents, which also sees the swapped symlink of a Kubernetes ConfigMap."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self.requested.wait()
            is_requested = self.requested.is_set()
            self.requested.clear()  # A later signal may be for a newer file than is read here.
            content = await asyncio.to_thread(self._read)
            if not is_requested:
                if content == self._content:
                    continue
                await asyncio.sleep(_SETTLE_SECONDS)  # Half a file may be a valid config.
                if content != await asyncio.to_thread(self._read) or self.requested.is_set():
                    continue
            self._content = content
            await self._reload()

    def _read(self) -> bytes | None:
        with suppress(OSError):
            return self._path.read_bytes()
        return None

    async def _reload(self) -> None:
        running = self._bridge.config
        try:
            wanted = await asyncio.to_thread(load_config, self._path)
            fixed = {key: getattr(running, key) for key in _NEED_A_RESTART}
            fixed["admin"] = wanted.admin.model_copy(update={"listen": running.admin.listen})
            config = wanted.model_copy(update=fixed)
            if faults := lending_faults(config):  # The listener is still the one that was started.
                raise ConfigError(faults)
            await self._before_reload(config)
            self._bridge.reload(config)
        except Exception as error:  # whatever it was, the next reload must still happen
            self._bridge.stats.reloads["failed"] += 1
            log.error("reload failed; the old routes stay", faults=str(error).splitlines())
            return
        if changed := [key for key, value in fixed.items() if getattr(wanted, key) != value]:
            log.warning("these keys take effect only at a restart", keys=changed)
        self._bridge.stats.reloads["ok"] += 1
        log.info("reloaded", routes=list(self._bridge.routes))
