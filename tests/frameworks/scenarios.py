"""What a caller tries. Each scenario raises if it fails, and else returns what must not change."""

from uuid import uuid4

from tests.interop.harness.driver import SdkError
from tests.support.process import wait_until

BUSY = ("submitted", "working")
FILE = {"raw": "AP8=", "mediaType": "image/png"}


def card(caller):
    [card] = caller.call("card")
    assert card["name"] == "echo", card
    skills = [skill["id"] for skill in card.get("skills", [])]
    return card["description"], card["version"], card["capabilities"]["streaming"], skills


def send(caller):
    return content(finish(caller, "hello"), {"text": "heard hello"})


def wait(caller):
    """The reply to a blocking send holds the answer, with no polling."""
    return content(caller.say("send", "hello"), {"text": "heard hello"})


def stream(caller):
    return content(caller.say("stream", "hello"), {"text": "heard hello"})


def get(caller):
    return content(caller.task("get", finish(caller, "hello").task_id), {"text": "heard hello"})


def cancel(caller):
    task = finish(caller, "ask")
    assert task.state == "input-required", task
    caller.task("cancel", task.task_id)
    wait_until(lambda: caller.task("get", task.task_id).state == "canceled", "the cancellation", 5)


def follow_up(caller):
    context_id = finish(caller, "hello").context_id
    return content(finish(caller, "again", contextId=context_id), {"text": "heard hello, again"})


def upload(caller):
    return content(finish(caller, "upload", FILE), {"text": f"got {FILE['raw']}"})


def download(caller):
    return content(finish(caller, "download"), FILE)


def unknown_task(caller):
    try:
        found = caller.task("get", str(uuid4()))
    except SdkError as error:
        assert error.identity in ("TaskNotFoundError", -32001) or "-32001" in str(error), error
        return error.identity
    raise AssertionError(found)


SCENARIOS = [card, send, wait, stream, get, cancel, follow_up, upload, download, unknown_task]


def finish(caller, text, *files, **ids):
    """Sends a text, and polls if the agent answers before it is done."""
    answer = caller.say("send", text, *files, **ids)
    if answer.state not in BUSY:
        return answer

    def done():
        task = caller.task("get", answer.task_id)
        return task.state not in BUSY and task

    return wait_until(done, "the task")


def content(answer, expected):
    assert answer.state in ("completed", None), answer  # a message has no state
    assert any(expected.items() <= part.items() for part in answer.parts), answer
    return answer.state, answer.parts
