"""The little of each version and binding that these tests need to say and to read."""

import uuid

CALL_ID = 7


class JsonRpc:
    def request(self, operation, params):
        """The verb, the path under the route, and the body."""
        method = self.methods[operation]
        return "POST", "/", {"jsonrpc": "2.0", "id": CALL_ID, "method": method, "params": params}

    def params(self, operation, text):
        if operation == "get":
            return {"id": "task-1"}
        return {"message": self.message(text) | {"messageId": str(uuid.uuid4())}}

    def result_in(self, reply):
        assert reply["id"] == CALL_ID and "result" in reply, reply
        return reply["result"]

    def error_in(self, reply, status, call_id):
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", call_id) and "error" in reply, reply
        return reply["error"]

    def task(self, task_id, state, text=None):
        task = {"id": task_id, "contextId": "context-1", "status": {"state": self.state(state)}}
        return task | ({"artifacts": [self.artifact(text)]} if text else {})

    def artifact(self, text):
        return {"artifactId": "artifact-1", "parts": [self.part(text)]}

    def gist(self, value):
        """The text of a task or an event, or else its state."""
        if artifact := value.get("artifact") or value.get("artifacts", [None])[0]:
            return artifact["parts"][0]["text"]
        return {self.state(name): name for name in ("working", "completed")}[
            value["status"]["state"]
        ]

    def about(self, name):
        return {
            "name": name,
            "description": "Does as the test says",
            "version": "1",
            "capabilities": {"streaming": True, "pushNotifications": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [],
        }


class Version10(JsonRpc):
    version = "1.0"

    def __init__(self):
        self.headers = {"A2A-Version": "1.0"}
        self.methods = {"send": "SendMessage", "stream": "SendStreamingMessage", "get": "GetTask"}

    def state(self, name):
        return f"TASK_STATE_{name.upper()}"

    def part(self, text):
        return {"text": text}

    def message(self, text):
        return {"role": "ROLE_USER", "parts": [self.part(text)]}

    def tagged(self, kind, value, *, alone=False):
        key = {"status-update": "statusUpdate", "artifact-update": "artifactUpdate"}.get(kind, kind)
        return value if alone else {key: value}

    def gist(self, value):
        return super().gist(value if "id" in value else next(iter(value.values())))

    def error_in(self, reply, status, call_id):
        error = super().error_in(reply, status, call_id)
        assert has_error_info(error["data"]), error
        return error

    def card(self, name, url):
        interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        return self.about(name) | {"supportedInterfaces": [interface]}


class Version03(JsonRpc):
    version = "0.3"

    def __init__(self):
        self.headers = {}
        self.methods = {"send": "message/send", "stream": "message/stream", "get": "tasks/get"}

    def state(self, name):
        return name

    def part(self, text):
        return {"kind": "text", "text": text}

    def message(self, text):
        return {"kind": "message", "role": "user", "parts": [self.part(text)]}

    def tagged(self, kind, value, *, alone=False):
        return {"kind": kind} | value | ({"final": True} if kind == "status-update" else {})

    def card(self, name, url):
        return self.about(name) | {"url": url, "protocolVersion": "0.3.0"}


class Rest10(Version10):
    def request(self, operation, params):
        return "POST", f"/message:{operation}", params

    def result_in(self, reply):
        return reply

    def error_in(self, reply, status, call_id):
        error = reply["error"]
        assert status in (error["code"], 200) and has_error_info(error["details"]), error
        return error


class Rest03(Version03):
    def request(self, operation, params):
        return "POST", f"/v1/message:{operation}", params

    def message(self, text):
        return {"role": "ROLE_USER", "content": [{"text": text}]}

    def error_in(self, reply, status, call_id):
        assert reply["code"] < 0, reply
        return reply


def has_error_info(details):
    return any(detail["@type"].endswith("/google.rpc.ErrorInfo") for detail in details)


V1_0, V0_3, REST_1_0, REST_0_3 = Version10(), Version03(), Rest10(), Rest03()
