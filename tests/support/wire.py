"""Small A2A values, spelled out in each version with no help from the bridge."""


class V10:
    @staticmethod
    def state(name):
        return "TASK_STATE_" + name.upper().replace("-", "_")

    @staticmethod
    def message(text="hi", role="ROLE_USER", **fields):
        return {"messageId": "m", "role": role, "parts": [{"text": text}]} | fields

    @classmethod
    def task(cls, state="completed", **fields):
        return {"id": "t", "contextId": "c", "status": {"state": cls.state(state)}} | fields

    @classmethod
    def status(cls, state, **status):
        status = {"state": cls.state(state)} | status
        return {"statusUpdate": {"taskId": "t", "contextId": "c", "status": status}}

    @staticmethod
    def artifact(*texts):
        return {"artifactId": "a", "parts": [{"text": text} for text in texts]}

    @classmethod
    def chunk(cls, text, append=True):
        update = {"taskId": "t", "contextId": "c", "artifact": cls.artifact(text), "append": append}
        return {"artifactUpdate": update}


class V03:
    @staticmethod
    def message(text="hi", role="user", **fields):
        parts = [{"kind": "text", "text": text}]
        return {"kind": "message", "messageId": "m", "role": role, "parts": parts} | fields

    @staticmethod
    def task(state="completed", at=None, **fields):
        status = {"state": state} | ({"timestamp": at} if at else {})
        return {"kind": "task", "id": "t", "contextId": "c", "status": status} | fields

    @staticmethod
    def status(state, final=False, **status):
        update = {"taskId": "t", "contextId": "c", "status": {"state": state} | status}
        return {"kind": "status-update", "final": final} | update

    @staticmethod
    def artifact(*texts):
        return {"artifactId": "a", "parts": [{"kind": "text", "text": text} for text in texts]}

    @classmethod
    def chunk(cls, text, append=True):
        update = {"taskId": "t", "contextId": "c", "artifact": cls.artifact(text), "append": append}
        return {"kind": "artifact-update"} | update


class V01:
    @staticmethod
    def message(text="hi", role="user"):
        return {"role": role, "parts": [{"type": "text", "text": text}]}

    @classmethod
    def send(cls, text="hi", **params):
        return {"id": "mine", "message": cls.message(text)} | params


def moment(second):
    return f"2026-01-01T{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}Z"
