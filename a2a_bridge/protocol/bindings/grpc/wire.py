"""Checks protobuf bytes without parsing them, since it is values that cost time and memory."""

from dataclasses import dataclass, field
from typing import Any

from a2a_bridge.protocol.errors import Malformed
from a2a_bridge.protocol.jsonsize import MAX_VALUES

MAX_DEPTH = 100  # protobuf's own limit, in messages below the outermost
TOO_DEEP = f"is nested past protobuf's limit of {MAX_DEPTH} messages (an object takes three)"

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = (0, 8, 0, 0, 0, 4, 0, 0)  # by wire type


@dataclass(slots=True)
class _Layout:
    """What the tags of one type of message stand for."""

    is_user_data: bool  # it is part of `data` or `metadata`
    names: dict[int, str] = field(default_factory=dict)
    messages: dict[int, "_Layout"] = field(default_factory=dict)
    strings: set[int] = field(default_factory=set)


_LAYOUTS: dict[str, _Layout] = {}


def _layout(descriptor: Any) -> _Layout:
    name = descriptor.full_name
    if name not in _LAYOUTS:
        layout = _LAYOUTS[name] = _Layout(descriptor.file.name == "google/protobuf/struct.proto")
        for one in descriptor.fields:
            tag = one.number << 3 | _DELIMITED
            layout.names[tag] = one.json_name
            if one.message_type:
                layout.messages[tag] = _layout(one.message_type)
            elif one.type == one.TYPE_STRING:
                layout.strings.add(tag)
    return _LAYOUTS[name]


def check_size(data: bytes, descriptor: Any) -> None:
    """Parsed, a field of two bytes can take a hundred, so a large message is counted first."""
    if len(data) > 2 * MAX_VALUES:
        _walk(data, _layout(descriptor), reads_text=False)


def explain(data: bytes, descriptor: Any) -> Malformed:
    """Why the parser refused these bytes. Its own error names no field."""
    try:
        _walk(data, _layout(descriptor), reads_text=True)
    except Malformed as fault:
        return fault
    return _no_protobuf()


def _no_protobuf() -> Malformed:
    return Malformed("the body", "is not the protobuf message of this method")


def _walk(data: bytes, layout: _Layout, *, reads_text: bool) -> None:
    # A field inside `data` counts as half a value, since each JSON value there takes two fields.
    halves, at, end = 2 * MAX_VALUES, 0, len(data)
    outer: list[tuple[_Layout, int, int]] = []
    try:
        while at < end or outer:
            if at >= end:
                layout, _, end = outer.pop()
                continue
            if (halves := halves - (1 if layout.is_user_data else 2)) < 0:
                raise Malformed("the message", f"is past the limit of {MAX_VALUES:,} values")
            tag, at = data[at], at + 1
            if tag > 0x7F:
                tag, at = _varint(data, at - 1)
            if tag & 7 != _DELIMITED:
                at = _varint(data, at)[1] if tag & 7 == _VARINT else at + _FIXED_SIZES[tag & 7]
                continue
            size, at = data[at], at + 1
            if size > 0x7F:
                size, at = _varint(data, at - 1)
            if at + size > end:
                raise _no_protobuf()
            if tag in layout.messages:
                outer.append((layout, tag, end))
                if len(outer) > MAX_DEPTH:
                    raise Malformed(_path(outer), TOO_DEEP)
                layout, end = layout.messages[tag], at + size
            else:
                if reads_text and tag in layout.strings:
                    data[at : at + size].decode()
                at += size
    except IndexError:
        raise _no_protobuf() from None
    except UnicodeDecodeError:
        path = _path([*outer, (layout, tag, end)])
        raise Malformed(path, "holds text that is not UTF-8") from None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, at
    raise _no_protobuf()


def _path(steps: list[tuple[_Layout, int, int]]) -> str:
    return ".".join(layout.names[tag] for layout, tag, _ in steps if not layout.is_user_data)
