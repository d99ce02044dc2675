"""The four push-config calls, and the notifications that follow."""

import pytest

from tests.support.process import wait_until

from .harness.events import fold


@pytest.fixture
def task_id(caller):
    return caller.send("start; ask Go on?").task_id


def test_a_config_reads_back_as_it_was_set(caller, task_id, webhook):
    assert caller.set_push(task_id, webhook.config) == (task_id, webhook.config)
    assert caller.get_push(task_id, webhook.config["id"]) == (task_id, webhook.config)


def test_a_second_config_is_found_by_its_id(caller, task_id, webhook, other_webhook):
    caller.set_push(task_id, other_webhook.config)
    caller.set_push(task_id, webhook.config)
    assert caller.get_push(task_id, webhook.config["id"]) == (task_id, webhook.config)


def test_configs_are_listed_until_deleted(caller, task_id, webhook, other_webhook):
    first, second = [caller.set_push(task_id, hook.config) for hook in (webhook, other_webhook)]
    assert caller.list_push(task_id) in ([first, second], [second, first])
    caller.delete_push(task_id, webhook.config["id"])
    assert caller.list_push(task_id) == [second]


def test_a_webhook_given_in_a_send_is_notified(caller, webhook):
    task = caller.send("start; write done; complete", webhook=webhook.config)
    assert_notified(webhook, caller, task.task_id)


def test_a_webhook_set_later_is_notified(caller, webhook, gate):
    task = caller.send(f"start; wait {gate}; write done; complete", wait=False)
    caller.set_push(task.task_id, webhook.config)
    gate.open()
    assert_notified(webhook, caller, task.task_id)


def assert_notified(webhook, caller, task_id):
    def notifications():
        """Read in the caller's dialect, which fails on any other version's shape."""
        return [caller.dialect.read_event(delivery.body) for delivery in webhook.deliveries]

    wait_until(lambda: any(n.state == "completed" for n in notifications()), "the last webhook")
    assert {n.task_id for n in notifications()} == {task_id}
    assert fold(notifications()) == ["done"]
    if caller.peer.sdk.version == "0.3":
        assert {n.kind for n in notifications()} == {"task"}

    credentials = webhook.config["authentication"]["credentials"]
    for delivery in webhook.deliveries:
        assert delivery.headers["X-A2A-Notification-Token"] == webhook.config["token"]
        assert delivery.headers["Authorization"] == f"Bearer {credentials}"
