"""A notification counts toward `limits.buffered_bytes` only while it is in memory."""

from urllib.parse import urlsplit

from tests.faults.harness.agent import Agent
from tests.faults.harness.messages import whole
from tests.faults.harness.speakers import V0_3

MIB = 2**20


def test_a_notification_counts_while_it_is_posted_and_not_while_it_waits(stage):
    route, webhook = stage.route(top_level={"limits": {"buffered_bytes": 5 * MIB}}), Agent(V0_3)
    webhook.open()
    push = {"taskPushNotificationConfig": {"url": webhook.url}, "returnImmediately": True}
    call, request = route.call(body=route.body(configuration=push)), route.agent.expect()
    request.answer(state="working")
    task_id = call.json()["result"]["task"]["id"]
    config = request.params["configuration"]["pushNotificationConfig"]

    def notify(text):
        task = V0_3.tagged("task", V0_3.task(task_id, "working", text))
        headers = {"Host": "bridge.test", "X-A2A-Notification-Token": config.get("token")}
        return route.connect(whole(f"POST {urlsplit(config['url']).path} HTTP/1.1", headers, task))

    notify("first")
    first = webhook.expect()
    assert notify("x" * 3 * MIB).status == 200
    call = route.call(text="x" * 3 * MIB)
    route.agent.expect().answer()
    assert call.answer() == "pong"

    first.respond(200, {})
    second = webhook.expect()
    assert route.call(text="x" * 3 * MIB).status == 503
    second.respond(200, {})
    webhook.close()
