"""The fault behind each row of `exclusions.py`, with no bridge in the way."""

import json

import pytest

from .harness.driver import SdkError
from .harness.errors import refused_with
from .harness.plain_http import fetch, fetch_json
from .harness.sdks import (
    JS_03_GRPC,
    JS_03_REST,
    PYTHON_03_GRPC,
    PYTHON_03_REST,
    PYTHON_03_RPC,
    Pair,
    for_pairs,
)

LINK = {"url": "https://files.example/a", "mediaType": "text/plain"}
LABELLED = LINK | {"filename": "a.txt", "metadata": {"a": "b"}}


def rest_message(script, *attachments):
    content = [{"text": script}, *attachments]
    return {"message": {"messageId": "m", "role": "ROLE_USER", "content": content}}


def as_read_by_agent(caller, part):
    [report] = caller.send("start; report; complete", part).chunks
    return caller.dialect.read_part(*json.loads(report))


@for_pairs([Pair(JS_03_REST, PYTHON_03_REST), Pair(JS_03_GRPC, PYTHON_03_GRPC)])
def test_js_03_client_drops_file_names_and_part_metadata(direct, pair):
    assert as_read_by_agent(direct(Pair(pair.agent, pair.agent)), LABELLED) == LABELLED
    assert as_read_by_agent(direct(pair), LABELLED) == LINK


def test_js_03_grpc_server_drops_file_names_and_part_metadata(direct):
    assert as_read_by_agent(direct(Pair(PYTHON_03_GRPC, PYTHON_03_GRPC)), LABELLED) == LABELLED
    assert as_read_by_agent(direct(Pair(PYTHON_03_GRPC, JS_03_GRPC)), LABELLED) == LINK


def test_js_03_rest_server_drops_file_names_and_part_metadata(agent_url):
    part = {"file": {"fileWithBytes": "aGk=", "name": "hi.txt"}, "metadata": {"a": "b"}}
    request = rest_message("start; echo; complete", part)
    _, reply = fetch(agent_url(JS_03_REST) + "v1/message:send", request)
    [artifact] = json.loads(reply)["task"]["artifacts"]
    assert artifact["parts"] == [{"file": {"fileWithBytes": "aGk="}}]


def test_js_03_rest_client_drops_append(direct):
    caller = direct(Pair(JS_03_REST, JS_03_REST))
    script = "start; write a; append b; complete"
    _, on_the_wire = fetch(caller.url + "v1/message:stream", rest_message(script))
    assert '"append":true' in on_the_wire
    assert [event.append for event in caller.stream(script) if event.chunks] == [False, False]


def test_js_03_grpc_client_drops_append(direct):
    def appends(client):
        events = direct(Pair(client, JS_03_GRPC)).stream("start; write a; append b; complete")
        return [event.append for event in events if event.chunks]

    assert appends(PYTHON_03_GRPC) == [False, True]
    assert appends(JS_03_GRPC) == [False, False]


@for_pairs([Pair(peer, peer) for peer in (PYTHON_03_RPC, PYTHON_03_REST, PYTHON_03_GRPC)])
def test_python_03_client_cannot_list_or_delete_push_configs(direct, pair):
    methods = direct(pair).call("sdk_methods")
    for_push = {name for name in methods if "callback" in name or "push" in name}
    assert for_push == {"set_task_callback", "get_task_callback"}


def test_python_03_rest_server_cannot_list_or_delete_push_configs(direct, webhook):
    caller = direct(Pair(PYTHON_03_REST, PYTHON_03_REST))
    task_id = caller.send("start; ask Go on?").task_id
    caller.set_push(task_id, webhook.config)
    configs = f"{caller.url}v1/tasks/{task_id}/pushNotificationConfigs"
    config = f"{configs}/{webhook.config['id']}"

    assert fetch_json(config)["pushNotificationConfig"]["url"] == webhook.config["url"]
    assert fetch(configs)[0] == 500
    assert fetch(config, method="DELETE")[0] == 405


def test_python_03_grpc_server_cannot_list_or_delete_push_configs(direct, webhook):
    caller = direct(Pair(JS_03_GRPC, PYTHON_03_GRPC))
    task_id = caller.send("start; ask Go on?").task_id
    caller.set_push(task_id, webhook.config)

    assert caller.get_push(task_id, webhook.config["id"]) == (task_id, webhook.config)
    with pytest.raises(SdkError, match="Method not implemented"):
        caller.list_push(task_id)
    with pytest.raises(SdkError, match="Method not implemented"):
        caller.delete_push(task_id, webhook.config["id"])


def test_python_03_rest_client_reports_any_refused_subscription_as_400(direct):
    caller = direct(Pair(PYTHON_03_REST, JS_03_REST))
    assert fetch(caller.url + "v1/tasks/no-such-task:subscribe")[0] == 500
    with refused_with([400]):
        next(caller.subscribe("no-such-task"))
