"""Just enough HTTP/1.1. With a full library at each end, the load could not keep a proxy busy."""

import socket
import struct
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator

LAST_CHUNK = b"0\r\n\r\n"


def head(first_line: str, headers: dict[str, str]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{first_line}\r\n{lines}\r\n".encode()


def whole(first_line: str, headers: dict[str, str], body: bytes) -> bytes:
    return head(first_line, headers | {"Content-Length": str(len(body))}) + body


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


async def read_head(reader: StreamReader) -> tuple[list[str], dict[str, str]]:
    """The words of the first line, and the headers under lower-case names."""
    first_line, *lines = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode().split("\r\n")
    fields = (line.partition(":") for line in lines)
    return first_line.split(), {name.lower(): value.strip() for name, _, value in fields}


async def read_body(reader: StreamReader, headers: dict[str, str]) -> bytes:
    if "transfer-encoding" in headers:
        return b"".join([data async for data in read_chunks(reader)])
    return await reader.readexactly(int(headers.get("content-length", 0)))


async def read_chunks(reader: StreamReader) -> AsyncIterator[bytes]:
    while size := int(await reader.readuntil(b"\r\n"), 16):
        yield (await reader.readexactly(size + 2))[:-2]
    await reader.readexactly(2)


def reset(writer: StreamWriter) -> None:
    """Closing with no time to linger sends RST in place of FIN."""
    no_linger = struct.pack("ii", 1, 0)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
    writer.close()
