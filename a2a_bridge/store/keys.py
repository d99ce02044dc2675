"""The keys that come from the secret: one to hash with, and one to seal with."""

import os
import secrets
import tempfile
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from a2a_bridge.store.base import StoreUnusable

_NONCE_BYTES = 12


class Keys:
    def __init__(self, secret: str) -> None:
        material = HKDF(SHA256(), 64, salt=None, info=b"a2a-bridge").derive(secret.encode())
        self._hasher = blake2b(key=material[:32], digest_size=16)
        self._cipher = AESGCM(material[32:])

    def digest(self, *parts: str) -> str:
        hasher = self._hasher.copy()
        hasher.update(ascii(parts).encode())  # This is unambiguous, whatever a header held.
        return hasher.hexdigest()

    def scope(self, route: str, tenant: str = "") -> str:
        """What the index holds in place of a route and a tenant."""
        return self.digest("scope", route, tenant)

    def seal(self, plain: bytes, purpose: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, purpose.encode())

    def unseal(self, sealed: bytes, purpose: str) -> bytes | None:
        """Returns None unless it was sealed with this secret, for this purpose."""
        nonce, body = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return self._cipher.decrypt(nonce, body, purpose.encode())
        except (InvalidTag, ValueError):
            return None


def load_or_create_secret(folder: Path, database: Path) -> str:
    """The secret in the state folder. It is made once, even if two processes start together."""
    path = folder / "secret"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if database.exists() and not path.exists():
            raise StoreUnusable(
                f"secret: {database} was made with another secret, since {path} is missing. "
                f"Restore that file or `secret`, or give up all that is stored by removing "
                f"{database}*"
            )
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(32))
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        secret = path.read_text().strip()
    except OSError as error:
        raise StoreUnusable(f"state_dir: cannot use {folder}: {error.strerror}") from None
    if not secret:
        raise StoreUnusable(f"state_dir: {path} is empty; restore it, or clear {folder}")
    return secret
