"""One end of a TCP connection to the bridge."""

import socket
import struct
from contextlib import suppress

# The longest that a test waits for anything. It is below every default timeout but `connect`.
PATIENCE = 12
ENDLESS = 400 * 2**20


class Connection:
    def __init__(self, peer):
        self.socket = peer
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def write(self, data):
        self.socket.sendall(data)

    def flood(self, data):
        """Repeats `data` until the bridge hangs up, and returns how many bytes that took."""
        for sent in range(0, ENDLESS, len(data)):
            try:
                self.write(data)
            except TimeoutError:
                raise AssertionError("the bridge neither reads nor hangs up") from None
            except OSError:
                return sent
        raise AssertionError(f"the bridge took all of {ENDLESS} bytes")

    def hang_up(self):
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def reset_on_close(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
