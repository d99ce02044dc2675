"""What a release has stored must open in every later one. These values are of format 1."""

from a2a_bridge.store import Keys

KEYS = Keys("the secret of format 1")
NAME = "edf8d8b6e0cb970bd462194dae504738"
SEALED = bytes.fromhex("1f1bf944b99d01f53d0eb6a145a704a2303c14f4b8cbd50503bb8bb86e44098069e6e9")


def test_a_name_hashes_as_it_did():
    assert KEYS.digest("relay:r", "token é") == NAME


def test_a_sealed_record_opens_under_its_own_name_only():
    assert KEYS.unseal(SEALED, NAME) == b'{"a":1}'
    assert KEYS.unseal(SEALED, "another name") is None
