"""Random lives of a task, and a client's fold. Neither uses the bridge's own task functions."""

import copy

from ..support.wire import V10, moment

STORES = ["python", "javascript", "forgetful"]


class StoredTask:
    """A task in an agent's store, which keeps the messages of statuses in one of three ways."""

    def __init__(self, store="python"):
        self.store = store
        self.task = V10.task("submitted", history=[V10.message("go")])
        self.said = []
        self._steps = 0

    def read(self):
        return copy.deepcopy(self.task)

    def write(self, name, *texts, append=True, **fields):
        chunk = {"artifactId": name, "parts": [{"text": text} for text in texts]} | fields
        artifacts = self.task.setdefault("artifacts", [])
        known = next((one for one in artifacts if one["artifactId"] == name), None)
        stored = copy.deepcopy(chunk)
        if known and append:
            known["parts"] += stored["parts"]
        elif known:
            artifacts[artifacts.index(known)] = stored
        else:
            artifacts.append(stored)
        update = {"artifact": chunk, "append": bool(known and append)}
        return {"artifactUpdate": {"taskId": "t", "contextId": "c"} | update}

    def become(self, state, text=None):
        self._steps += 1
        status = {"state": V10.state(state), "timestamp": moment(self._steps)}
        if text is not None:
            status["message"] = V10.message(text, "ROLE_AGENT", messageId=f"m{self._steps}")
            self.said.append(text)
        kept = {"python": self.task["status"], "javascript": status}.get(self.store, {})
        if "message" in kept:
            self.task["history"].append(copy.deepcopy(kept["message"]))
        self.task["status"] = status
        return {"statusUpdate": {"taskId": "t", "contextId": "c", "status": copy.deepcopy(status)}}

    def answer(self):
        if self.store == "python" and "message" in self.task["status"]:
            self.task["history"].append(self.task["status"].pop("message"))
        self.task["history"].append(V10.message("yes"))

    def step(self, random):
        """Two letters make many chunks and messages equal to those before them."""
        name, texts = random.choice("xyz"), random.choices("ab", k=random.choice([1, 1, 3]))
        match random.choices(range(8), [12, 3, 1, 4, 2, 1, 0.3, 0.3])[0]:
            case 0:
                self.write(name, *texts)
            case 1:
                self.write(name, *texts, append=False)
            case 2:
                self.write(name, *texts, append=False, description=random.choice("ab"))
            case 3:
                self.become("working", random.choice([None, "a", "b"]))
            case 4 if self.task["status"]["state"].endswith("REQUIRED"):
                self.answer()
            case 4:
                self.become(random.choice(["input-required", "auth-required"]), texts[0])
            case 5:
                self.task.setdefault("metadata", {})[name] = texts[0]
            case 6:
                self.task.get("metadata", {}).pop(name, None)
            case 7:
                artifacts = self.task.get("artifacts", [])
                self.task["artifacts"] = random.sample(artifacts, random.randint(0, len(artifacts)))


class Fold:
    """What a client holds. Like the SDKs' clients, it cannot append to what it does not have."""

    def __init__(self, events=()):
        self.task = None
        self.states = []
        self.said = {}  # by message id
        self.add(events)

    def add(self, events):
        """Takes the bridge's own events, or those of 1.0's wire."""
        for event in events:
            [(kind, value)] = event.items() if type(event) is dict else [(event.kind, event.value)]
            getattr(self, f"_{kind}")(copy.deepcopy(value))

    def _task(self, task):
        self.task = task
        self._hear(task["status"], *task.get("history", ()))

    def _statusUpdate(self, update):
        self.task["status"] = update["status"]
        self.task["metadata"] = self.task.get("metadata", {}) | update.get("metadata", {})
        self._hear(update["status"])

    def _artifactUpdate(self, update):
        artifacts = {one["artifactId"]: one for one in self.task.get("artifacts", ())}
        chunk = update["artifact"]
        if update.get("append"):
            artifacts[chunk["artifactId"]]["parts"] += chunk["parts"]
        else:
            artifacts[chunk["artifactId"]] = chunk
        self.task["artifacts"] = list(artifacts.values())

    def _hear(self, status, *history):
        self.states.append(status["state"].removeprefix("TASK_STATE_").lower())
        for message in filter(None, [*history, status.get("message")]):
            if message["role"] == "ROLE_AGENT":
                self.said[message["messageId"]] = message["parts"][0]["text"]

    @property
    def texts(self):
        return texts_in(self.task)


def texts_in(task):
    artifacts = task.get("artifacts", ())
    return {one["artifactId"]: "".join(part["text"] for part in one["parts"]) for one in artifacts}


def content(task):
    return task["status"], task.get("artifacts", []), task.get("metadata", {})
