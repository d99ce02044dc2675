"""Seeded damage to JSON values and to bytes."""

import copy
from decimal import Decimal

ODD_VALUES = [
    *(None, True, False, 0, 3, -1, 2**70, Decimal("1.5"), Decimal("1e999")),
    *("", " ", "0", "text", "file", "task", "working", "ROLE_USER", "é\x00", "true", "a/../b"),
    *(
        [],
        [[]],
        [None],
        [{}],
        ["a", 1],
        {},
        {"data": {}},
        {"value": 1},
        {"text": 1},
        {"$case": "x"},
    ),
    {
        "a2a-bridge/parked": {
            "mediaType": 1,
            "file": {"bytes": 1},
            "extensions": [1],
            "messageId": "",
        }
    },
    {"data_part_compat": True},
]
ODD_KEYS = [
    *("kind", "type", "text", "raw", "url", "file", "data", "metadata", "parts", "content", "id"),
    *("task", "message", "status", "state", "artifact", "final", "append", "index", "sessionId"),
    *("task_id", "context_id", "media_type", "history_length", "tenant", "name", "error", "result"),
    *("pushNotificationConfig", "configuration", "schemes", "flows", "in", "security", "vendor"),
]
ODD_BYTES = [
    b"\r",
    b"\n",
    b"\n\n",
    b"data:",
    b":",
    b"{",
    b'"',
    b"\xff",
    b"\\ud83d",
    b"event: error\n",
]


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def mutated(random, value):
    root = [copy.deepcopy(value)]
    for _ in range(random.randint(1, 3)):
        everything = list(containers(root))
        target = random.choice(everything)
        odd = copy.deepcopy(random.choice(ODD_VALUES if random.random() < 0.8 else everything))
        places = list(target) if isinstance(target, dict) else range(len(target))
        action = random.choice(["replace", "remove", "add"]) if places else "add"
        if action == "replace" or target is root:
            target[random.choice(places)] = odd
        elif action == "remove":
            del target[random.choice(places)]
        elif isinstance(target, dict):
            target[random.choice(ODD_KEYS)] = odd
        else:
            target.append(odd)
    return root[0]


def damaged(random, data):
    start = random.randrange(len(data) + 1)
    end = start + random.choice([0, 1, 5, len(data)])
    return data[:start] + random.choice([b"", *ODD_BYTES]) + data[end:]
