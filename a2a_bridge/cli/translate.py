"""Translate a request, reply, event, card or SSE transcript."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from a2a_bridge.protocol.losses import LOSSES
from a2a_bridge.protocol.translation import TranslationError, dialect_named, translate_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--to", required=True, metavar="VERSION", help="1.0, 0.3, 0.3-rest or 0.1")
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: stdin")


def run(arguments: Namespace) -> int:
    try:
        dialect_named(arguments.to)
        is_piped = arguments.file == "-"
        text = sys.stdin.buffer.read() if is_piped else Path(arguments.file).read_bytes()
    except TranslationError as error:
        arguments.usage_error(f"--to: {error}")
    except OSError as error:
        arguments.usage_error(f"cannot read {arguments.file}: {error.strerror}")
    LOSSES.clear()
    try:
        sys.stdout.buffer.write(translate_text(text, arguments.to).encode())
    except TranslationError as error:
        print(f"a2a-bridge: cannot translate: {error}", file=sys.stderr)
        return 1
    if LOSSES:
        print(f"a2a-bridge: could not cross: {', '.join(LOSSES)}", file=sys.stderr)
    return 0
