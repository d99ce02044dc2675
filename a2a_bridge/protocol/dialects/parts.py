"""Reads one part into the hub, whichever version's shape it has."""

import binascii
from typing import Any

import pybase64

from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.fields import (
    Fields,
    Foreign,
    drop,
    park,
    read_field,
    remove_metadata,
    unpark,
)
from a2a_bridge.protocol.hub import (
    Json,
)

# How the official SDKs carry data that is not an object through 0.3.
WRAPPED_DATA = "data_part_compat"

_CONTENTS = ("text", "raw", "url", "data")
_TAGS = ("text", "file", "data")
_FLAT = Fields(
    "part", text=str, raw=str, url=str, data=object, mediaType=str, filename=str, metadata=dict
)
_TAGGED = Fields(
    "part",
    kind=str,
    text=str,
    file=dict,
    data=object,
    metadata=dict,
    raw=Foreign,
    url=Foreign,
    mediaType=Foreign,
    filename=Foreign,
)
# Beside the schema's names stand those of the 0.3 proto, and of fasta2a's 0.1.
_FILE_NAMES = {
    "bytes": "raw",
    "fileWithBytes": "raw",
    "data": "raw",
    "uri": "url",
    "fileWithUri": "url",
    "url": "url",
    "mimeType": "mediaType",
    "name": "filename",
}
FILE_FIELDS = Fields("file", **dict.fromkeys(_FILE_NAMES, str))


def read_flat(part: Any, strict: bool) -> None:
    """A part from a 1.0 peer, which may yet have an older shape."""
    if type(part) is dict and len(part) == 1 and (type(part.get("text")) is str or "data" in part):
        return
    _FLAT.normalize(part)
    if "file" in part:
        if part["file"] and all(part.get(name) is None for name in _CONTENTS):
            read_tagged(part, strict)
            return
        drop(part, "part", "file")
    part.pop("kind", None)
    _check_content(part, strict)


def read_tagged(part: Any, strict: bool) -> None:
    """A part from an older peer, which may yet have the 1.0 shape."""
    if type(part) is not dict:
        raise Malformed("", "must be an object")
    tag = part.pop("kind", None)
    if len(part) == 1 and (  # It holds its content alone, as most parts do.
        tag in (None, "text") if type(part.get("text")) is str else tag == "data" and "data" in part
    ):
        return
    if tag is None and (strict or part.get("type") in _TAGS):
        tag = part.pop("type", None)
    if strict and tag is not None and (tag not in _TAGS or tag not in part):
        raise Malformed("", "must be tagged text, file or data, and hold that content")
    if part.get("file") is not None or tag in ("text", "data"):
        _TAGGED.normalize(part)
    else:
        _FLAT.normalize(part)
        part.pop("file", None)
    if "file" in part:
        _flatten_file(part)
    elif "metadata" in part:
        _unwrap_data(part)
        unpark(part, mediaType=str, filename=str)
    _check_content(part, strict)


def unnest_data(part: Any) -> None:
    """The 0.3 proto nests a data part's content one level deeper."""
    if type(part) is dict and type(part.get("data")) is dict and part["data"].keys() <= {"data"}:
        part["data"] = part["data"].get("data", {})


def _flatten_file(part: Json) -> None:
    read_field(part, "file", FILE_FIELDS.normalize)
    file = part["file"]
    for name in list(file):
        if name in _FILE_NAMES and part.setdefault(_FILE_NAMES[name], file[name]) != file.pop(name):
            raise Malformed("file", "has two contents")
    if file:
        park(part, "file")
    else:
        del part["file"]


def _unwrap_data(part: Json) -> None:
    data = part.get("data")
    wrapped = type(data) is dict and data.keys() == {"value"}
    if wrapped and part.get("metadata", {}).get(WRAPPED_DATA) is True:
        part["data"] = part["data"]["value"]
        remove_metadata(part, WRAPPED_DATA)


def _check_content(part: Json, strict: bool) -> None:
    present = list(filter(part.__contains__, _CONTENTS))
    if len(present) > 1 and part.get("data", ...) is None:
        del part[present.pop()]  # beside another content, null means absent
    if len(present) > 1:
        raise Malformed("", f"has two contents, {present[0]} and {present[1]}")
    if not present:
        if strict or part.keys() - _FLAT.types.keys():
            raise Malformed("", "has no content")
        part["data"] = None  # the JavaScript 1.0 SDK writes null data as no content at all
    elif "raw" in part:
        part["raw"] = _standard_base64(part["raw"])
    if part.get("type") in _TAGS:
        del part["type"]


def _standard_base64(text: str) -> str:
    """1.0 also allows the URL alphabet and no padding; its SDKs read rubbish as an empty file."""
    if _is_base64(text):
        return text
    text = "".join(text.split()).replace("-", "+").replace("_", "/").rstrip("=")
    text += "=" * (-len(text) % 4)
    if not _is_base64(text):
        raise Malformed("", "holds a file that is not base64")
    return text


def _is_base64(text: str) -> bool:
    try:
        pybase64.b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        return False
    return True
