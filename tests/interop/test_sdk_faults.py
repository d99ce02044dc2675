"""The fault behind each row of `exclusions.py`, with no bridge in the way."""

import json

from .harness.errors import refused_with
from .harness.plain_http import fetch, fetch_json
from .harness.sdks import JS_03_REST, PYTHON_03_REST, PYTHON_03_RPC, Pair, for_pairs


def rest_message(script, *attachments):
    content = [{"text": script}, *attachments]
    return {"message": {"messageId": "m", "role": "ROLE_USER", "content": content}}


def test_js_03_rest_client_drops_file_names_and_part_metadata(direct):
    def as_read_by_agent(client):
        caller = direct(Pair(client, PYTHON_03_REST))
        [report] = caller.send("start; report; complete", link | labels).chunks
        return caller.dialect.read_part(*json.loads(report))

    link = {"url": "https://files.example/a", "mediaType": "text/plain"}
    labels = {"filename": "a.txt", "metadata": {"a": "b"}}
    assert as_read_by_agent(PYTHON_03_REST) == link | labels
    assert as_read_by_agent(JS_03_REST) == link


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


@for_pairs([Pair(peer, peer) for peer in (PYTHON_03_RPC, PYTHON_03_REST)])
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


def test_python_03_rest_client_reports_any_refused_subscription_as_400(direct):
    caller = direct(Pair(PYTHON_03_REST, JS_03_REST))
    assert fetch(caller.url + "v1/tasks/no-such-task:subscribe")[0] == 500
    with refused_with([400]):
        next(caller.subscribe("no-such-task"))
