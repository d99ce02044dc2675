"""Valid A2A values, for property tests."""

from base64 import b64encode

from hypothesis import strategies as st

from a2a_bridge.protocol.hub import STATES

names = st.text(min_size=1, max_size=6)
# Names that mean something in A2A, to show that what users own is left alone.
keys = st.sampled_from(["kind", "parts", "context_id", "state", "data", "value", "final"]) | names
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)
maps = st.dictionaries(keys, values, min_size=1, max_size=2)
files = st.binary(max_size=8).map(lambda content: b64encode(content).decode())
uris = st.lists(names, min_size=1, max_size=2)
times = st.datetimes().map(lambda moment: moment.isoformat() + "Z")
states_1_0 = st.sampled_from(sorted(STATES))
states_0_3 = st.sampled_from(
    [
        *("submitted", "working", "completed", "failed", "canceled"),
        *("input-required", "rejected", "auth-required", "unknown"),
    ]
)


def shape(required, **optional):
    fixed = {k: st.just(v) if isinstance(v, str) else v for k, v in required.items()}
    return st.fixed_dictionaries(fixed, optional=optional)


def some(items):
    return st.lists(items, min_size=1, max_size=2)


def parts_1_0(**unknown):
    contents = [{"text": st.text(max_size=6)}, {"data": values}, {"raw": files}, {"url": names}]
    about = {"mediaType": names, "filename": names, "metadata": maps} | unknown
    return st.one_of(shape(content, **about) for content in contents)


def parts_0_3(**unknown):
    file = st.one_of(
        shape(content, mimeType=names, name=names, **unknown)
        for content in ({"bytes": files}, {"uri": names})
    )
    contents = {"text": st.text(max_size=6), "data": maps, "file": file}
    return st.one_of(
        shape({"kind": kind, kind: content}, metadata=maps, **unknown)
        for kind, content in contents.items()
    )


def messages(parts, roles, tag, **optional):
    required = {"messageId": names, "role": st.sampled_from(roles), "parts": some(parts)} | tag
    return shape(required, metadata=maps, extensions=uris, referenceTaskIds=uris, **optional)


def tasks(parts, message, states, tag, **unknown):
    status = shape({"state": states}, message=message, timestamp=times, **unknown)
    artifact = shape(
        {"artifactId": names, "parts": some(parts)},
        name=names,
        metadata=maps,
        extensions=uris,
        **unknown,
    )
    artifacts = st.lists(artifact, max_size=2, unique_by=lambda one: one["artifactId"])
    required = {"id": names, "contextId": names, "status": status} | tag
    return shape(required, history=some(message), artifacts=artifacts, metadata=maps, **unknown)


def tasks_1_0(states=states_1_0, message_ids=True, **unknown):
    ids = {"taskId": names, "contextId": names} if message_ids else {}
    parts = parts_1_0(**unknown)
    message = messages(parts, ["ROLE_USER", "ROLE_AGENT"], {}, **ids, **unknown)
    return tasks(parts, message, states, {}, **unknown)


def messages_0_3(**unknown):
    tag = {"kind": "message"}
    return messages(parts_0_3(**unknown), ["user", "agent"], tag, taskId=names, **unknown)


def tasks_0_3(**unknown):
    parts, message = parts_0_3(**unknown), messages_0_3(**unknown)
    return tasks(parts, message, states_0_3, {"kind": "task"}, **unknown)
