"""An SDK client pointed at one URL, with the same methods for every version and binding."""

import re
from uuid import uuid4

from tests.support.process import wait_until

from .dialects import DIALECTS
from .sdks import GRPC, REST, RPC


class Caller:
    def __init__(self, driver, peer, url, grpc_target=None):
        self.driver = driver
        self.peer = peer
        self.url = url
        self.grpc_target = grpc_target  # only to check against: the client goes by the card
        self.dialect = DIALECTS[peer.sdk.version]
        self.headers = {"Authorization": f"Bearer {uuid4()}"}

    def send(self, script, *attachments, **options):
        [reply] = self.start_send(script, *attachments, **options)
        return reply

    def start_send(self, script, *attachments, **options):
        return self.events("send", self.send_params(script, *attachments, **options))

    def stream(self, script, **options):
        return self.events("stream", self.send_params(script, **options))

    def subscribe(self, task_id):
        return self.events("subscribe", {"id": task_id})

    def get(self, task_id, **params):
        return self.dialect.read("task", self.call("get", {"id": task_id, **params}))

    def poll(self, task_id, condition):
        return wait_until(lambda: condition(task := self.get(task_id)) and task, "the task")

    def finished(self, task_id):
        return self.poll(task_id, lambda task: task.state == "completed")

    def cancel(self, task_id):
        return self.dialect.read("task", self.call("cancel", {"id": task_id}))

    def set_push(self, task_id, webhook):
        params = self.dialect.write_push(task_id, webhook)
        return self.dialect.read_push(self.call("set_push", params))

    def get_push(self, task_id, config_id):
        params = self.dialect.push_address(task_id, config_id)
        return self.dialect.read_push(self.call("get_push", params))

    def list_push(self, task_id):
        return self.dialect.read_push_list(self.call("list_push", self.dialect.push_owner(task_id)))

    def delete_push(self, task_id, config_id):
        self.call("delete_push", self.dialect.push_address(task_id, config_id))

    def send_params(self, script, *attachments, task_id=None, wait=True, webhook=None):
        ids = {"taskId": task_id} if task_id else {}
        return {
            "message": self.dialect.message([{"text": script}, *attachments], **ids),
            "configuration": self.dialect.configuration(wait, webhook),
        }

    def call(self, operation, params=None):
        [value] = self.start(operation, params or {})
        return value

    def events(self, operation, params):
        return map(self.dialect.read_event, self.start(operation, params))

    def start(self, operation, params):
        target = {"url": self.url, "binding": self.peer.binding, "headers": self.headers}
        command = {**target, "operation": operation, "params": params}
        return self.driver.start(command, self.check_request)

    def check_request(self, request):
        """A client that slipped into another version, binding or address would prove nothing."""
        assert request["version"] == self.dialect.VERSION_HEADER, request
        if "grpcMethod" in request:
            self.check_grpc_request(request)
        else:
            self.check_http_request(request)

    def check_grpc_request(self, request):
        assert self.peer.binding == GRPC, request
        assert (request["address"], request["tenant"]) == self.grpc_target, request
        assert request["grpcMethod"].startswith(self.dialect.GRPC_SERVICE), request

    def check_http_request(self, request):
        assert f"{request['url']}/".startswith(self.url), request
        path = request["url"].removeprefix(self.url)
        if path.startswith(".well-known/"):
            return
        if self.peer.binding == RPC:
            assert re.fullmatch(self.dialect.RPC_METHOD, request["rpcMethod"]), request
        else:
            assert self.peer.binding == REST, request
            assert re.fullmatch(self.dialect.REST_PATH, path), request
