"""A request that passes through cannot name one task to the bridge and another to the agent."""

import json

import pytest

from ..support.agents import answering
from ..support.cards import card
from ..support.memory_agent import WEBHOOK, make

PARTS = '"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "working"}]'
CONFIGS = "/tasks/BOBS/pushNotificationConfigs"


def rpc(method, params, more=""):
    return (
        "POST",
        "",
        f'{{"jsonrpc": "2.0", "id": 1, {more} "method": "{method}", "params": {params}}}',
    )


def send(members, beside=""):
    return rpc("SendMessage", f'{{{beside} "message": {{{PARTS}, {members}}}}}')


OVER_RPC = {
    "a member twice": rpc("GetTask", '{"id": "ANNS", "id": "BOBS"}'),
    "a member twice, once in escapes": rpc("GetTask", r'{"\u0069d": "ANNS", "id": "BOBS"}'),
    "params twice": rpc("GetTask", '{"id": "BOBS"}', '"params": {"id": "ANNS"},'),
    "method twice": rpc("GetTask", '{"id": "BOBS"}', '"method": "ListTasks",'),
    "Params": rpc("GetTask", '{"id": "BOBS"}', '"Params": {"id": "ANNS"},'),
    "METHOD": rpc("GetExtendedAgentCard", "{}", '"METHOD": "ListTasks",'),
    "ID": rpc("GetTask", '{"id": "BOBS", "ID": "ANNS"}'),
    "taskId beside id": rpc("CancelTask", '{"id": "BOBS", "taskId": "ANNS"}'),
    "name beside id": rpc("GetTask", '{"id": "BOBS", "name": "tasks/ANNS"}'),
    "params by position": rpc("GetTask", '["ANNS"]'),
    "an id in a list": send('"taskId": ["ANNS"]'),
    "both casings": send('"taskId": "BOBS", "task_id": "ANNS"'),
    "a blank beside snake_case": send('"taskId": "", "task_id": "ANNS"'),
    "a letter that Go folds": send('"ta\u017f\u212aId": "ANNS"'),
    "context_id": send('"context_id": "HER-CONTEXT"'),
    "a context in capitals": send('"contextId": "HER-CAPITALS"'),
    "reference_task_ids": send('"referenceTaskIds": ["BOBS"], "reference_task_ids": ["ANNS"]'),
    "a later reference": send('"referenceTaskIds": ["BOBS", "ANNS"]'),
    "a second message": send('"taskId": "BOBS"', '"Message": {"taskId": "ANNS"},'),
    "a config for another task": send(
        '"taskId": "BOBS"', '"configuration": {"taskPushNotificationConfig": {"taskId": "ANNS"}},'
    ),
    "her context under a tenant": send('"contextId": "HER-CONTEXT"', '"tenant": "other",'),
    "her task under a tenant": rpc("GetTask", '{"id": "ANNS", "tenant": "other"}'),
    "a tenant that only Go reads": rpc("GetTask", '{"id": "BOBS", "Tenant": "other"}'),
    "half a surrogate": rpc("GetTask", r'{"id": "BOBS", "x": "\ud800"}'),
    "a method of an extension": rpc("tasks/export", '{"id": "BOBS"}'),
    "a batch": ("POST", "", f"[{rpc('GetTask', json.dumps({'id': 'ANNS'}))[2]}]"),
    "an id in the query": ("POST", "?id=ANNS", rpc("GetTask", '{"id": "BOBS"}')[2]),
}
OVER_REST = {
    "body against path": ("POST", "/tasks/BOBS:cancel", '{"id": "ANNS"}'),
    "name against path": ("POST", "/tasks/BOBS:cancel", '{"name": "tasks/ANNS"}'),
    "query against path": ("GET", "/tasks/BOBS?id=ANNS", None),
    "query twice": ("GET", "/tasks/BOBS?id=ANNS&id=BOBS", None),
    "query beside a body": ("POST", "/tasks/BOBS:cancel?Id=ANNS", "{}"),
    "query into a message": (
        "POST",
        "/message:send?message.task_id=ANNS",
        f'{{"message": {{{PARTS}}}}}',
    ),
    "a config's task": ("POST", CONFIGS, f'{{"url": "{WEBHOOK}", "task_id": "ANNS"}}'),
    "a config's parent": ("POST", CONFIGS, f'{{"url": "{WEBHOOK}", "parent": "tasks/ANNS"}}'),
    "a config id that is a path": ("GET", f"{CONFIGS}/..%2F..%2FANNS", None),
    "a tenant that is a path": (
        "GET",
        "/tasks%2FANNS%2FpushNotificationConfigs/extendedAgentCard",
        None,
    ),
    "two tenants": ("POST", "/one/message:send", f'{{"tenant": "two", "message": {{{PARTS}}}}}'),
}


@pytest.mark.parametrize(("binding", "cases"), [("JSONRPC", OVER_RPC), ("HTTP+JSON", OVER_REST)])
async def test_the_agent_hears_none_of_these(world, owned, binding, cases):
    agent, ann, bob = await owned("1.0")
    interfaces = [
        card("1.0", binding=one)["supportedInterfaces"][0] for one in {"JSONRPC", binding}
    ]
    agent.set_card(card("1.0", supportedInterfaces=interfaces))
    agent.pages["/tasks/*"] = agent.pages["/message:send"] = not_found()
    anns, bobs = await make(ann), await make(bob)
    ids = {"ANNS": anns["id"], "BOBS": bobs["id"], "HER-CONTEXT": anns["contextId"]}
    ids["HER-CAPITALS"] = anns["contextId"].upper()
    bob = bob.having(A2A_Version="1.0", Content_Type="application/json")

    def filled(text):
        for mark, id_ in ids.items():
            text = text and text.replace(mark, id_)
        return text

    verb, path, body = rpc("GetTask", '{"id":  "BOBS"}')
    if binding != "JSONRPC":
        path, body = "/tasks/BOBS:cancel", '{"id":  "BOBS"}'
    await bob.http(verb, filled(path), data=filled(body))
    assert agent.bodies[-1] == filled(body).encode(), "a sound request passes as it is"

    heard = len(agent.requests)
    for name, (verb, path, body) in cases.items():
        response = await bob.http(verb, filled(path), data=filled(body))
        assert "error" in json.loads(response.body), name
        assert len(agent.requests) == heard, name


def not_found():
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "TASK_NOT_FOUND"}]
    return answering(404, {"error": {"code": 404, "message": "No", "details": details}})


@pytest.mark.parametrize(("charset", "passes"), [("UTF-8", True), ('"utf-7"', False)])
async def test_a_charset_that_could_spell_other_members_is_refused(owned, charset, passes):
    agent, ann, _ = await owned("1.0")
    body = send('"extensions": ["+ACIAXQ-,+ACI-taskId+ACI-:+AFsAIg-x"]')[2]
    await ann.http(
        "POST", data=body, headers={"Content-Type": f"application/json; charset={charset}"}
    )
    assert bool(agent.messages) is passes


async def test_what_users_own_is_not_taken_for_an_id(owned):
    agent, ann, _ = await owned("1.0")
    theirs = {"taskId": "JIRA-7", "id": 5, "contextId": None}
    parts = [{"text": "working"}, {"data": theirs}]
    await make(ann, parts=parts, metadata=theirs)
    assert agent.messages[-1]["parts"] == parts
