"""One step of a tapped call: kept as raw bytes on the call's path, and read and masked off it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from a2a_bridge.edge.admin.tap.masking import Mask, masked_headers
from a2a_bridge.protocol import jsontext
from a2a_bridge.protocol.bindings import Binding
from a2a_bridge.protocol.errors import Malformed, Untranslatable
from a2a_bridge.protocol.hub import Json

MAX_BODY_BYTES = 2**20  # Reading a larger one would hold up other calls.
_OVERHEAD_BYTES = 1024


@dataclass(slots=True)
class Step:
    facts: Json  # They are safe to show as they are.
    binding: Binding | None = None
    headers: Mapping[str, str] | None = None
    body: bytes | None = None
    secrets: set[str] = field(default_factory=set)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.facts["at"] = time.time()
        if self.body and len(self.body) > MAX_BODY_BYTES:
            self.facts["body"] = f"<{len(self.body):,} bytes, too many to show>"
            self.body = None
        headers = sum(map(len, self.headers.values())) if self.headers else 0
        self.size = _OVERHEAD_BYTES + headers + len(self.body or b"")

    def line(self, *, shows_content: bool) -> bytes:
        shown, mask = self.facts, Mask(shows_content=shows_content, secrets=self.secrets)
        if self.binding:
            shown |= {"version": self.binding.version, "binding": self.binding.name}
        if self.headers:
            shown["headers"] = masked_headers(self.headers.items())
        if self.body:
            try:
                shown["body"] = mask.body(jsontext.loads(self.body))
            except Untranslatable as fault:
                shown |= {"body": mask.body(fault.outline), "fault": str(fault)}
            except Malformed as fault:
                shown |= {"body": mask.unreadable(self.body), "fault": str(fault)}
        return jsontext.dumps(shown) + b"\n"
