"""Counts the values in JSON without reading them, since it is values that cost time and memory."""

MAX_VALUES = 500_000

_ESCAPES_PER_VALUE = 32
_STEP_BYTES = 2**16
# Outside strings: a comma for each mark that a value or a key follows, and a zero for each digit.
_MARKS = bytes.maketrans(b"[{:123456789", b",,,000000000")
_OTHERS = bytes(set(range(256)) - set(b"[{:,0123456789-."))
_PAST_64_BITS = (b"," + b"0" * 20, b",-" + b"0" * 19)


def has_too_many_values(text: bytes, most: int = MAX_VALUES) -> bool:
    """Keys count too. So does every digit, if an integer is so long that writing it is slow."""
    values = strings = marks = escapes = 0
    in_string = is_escaped = has_long_integer = False
    outline = b","
    for start in range(0, len(text), _STEP_BYTES):
        end = start + _STEP_BYTES
        if in_string and text.find(b'"', start, end) == text.find(b"\\", start, end) == -1:
            is_escaped = False
            continue  # Most of a file is passed over like this, without being copied.
        step = text[start + is_escaped : end]
        is_escaped = False
        escapes += step.count(b"\\") if b"\\" in step else 0
        if in_string and b'"' not in step and not step.endswith(b"\\"):
            continue
        if b"\\" in step:
            step = step.replace(b"\\\\", b"")
            is_escaped = step.endswith(b"\\")
            step = step.replace(b'\\"', b"")
        pieces = step.split(b'"')
        found = b"".join(pieces[in_string::2]).translate(_MARKS, _OTHERS)
        in_string ^= len(pieces) % 2 == 0
        strings += (len(pieces) - 1) // 2
        values += found.count(b",")
        marks += len(found)
        outline = outline[-20:] + found
        has_long_integer = has_long_integer or any(run in outline for run in _PAST_64_BITS)
        # Escapes take time too, but no text is refused for them alone.
        left = most - min(escapes // _ESCAPES_PER_VALUE, most * 4 // 5)
        if max(strings, marks if has_long_integer else values) > left:
            return True
    return False
