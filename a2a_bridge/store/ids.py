"""Bounds the ids in the index. A caller may choose a context's id, and on 0.1 a task's."""

from hashlib import sha256

MAX_ID_LENGTH = 512
_CUT = "...sha256:"


def shortened(id_: str) -> str:
    """Its start and a digest. That is over the limit, so no id that is kept whole can equal it."""
    if len(id_) <= MAX_ID_LENGTH or is_shortened(id_):
        return id_
    return id_[:MAX_ID_LENGTH] + _CUT + sha256(id_.encode()).hexdigest()


def is_shortened(id_: str) -> bool:
    return len(id_) == MAX_ID_LENGTH + len(_CUT) + 64 and id_.startswith(_CUT, MAX_ID_LENGTH)
