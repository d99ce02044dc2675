// What every JavaScript agent does: it performs the script in the first part of the message.
// The steps are those of the Python agents; see ../python/script.py.

import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";

/** The handling of one message. A subclass adds what depends on its SDK. */
export class Turn {
  constructor(context, bus) {
    this.context = context;
    this.bus = bus;
    this.ids = { taskId: context.taskId, contextId: context.contextId };
    [this.script, ...this.attachments] = this.receivedParts();
  }

  async perform() {
    for (const step of this.script.text.split(";")) {
      const [verb, ...words] = step.trim().split(" ");
      await this[verb](words.join(" "));
      // The SDK's store keeps and extends the very objects that were published, so each event
      // has to be on its way before the next one comes.
      await setImmediate();
    }
    this.bus.finished();
  }

  async wait(gateUrl) {
    await fetch(gateUrl);
  }

  say(text) {
    this.publishMessage(this.message(text));
  }

  start() {
    this.publishTask();
    this.setState("working");
  }

  write(text, flags = {}) {
    this.addParts([this.textPart(text)], flags);
  }

  append(text) {
    this.write(text, { append: true });
  }

  append_last(text) {
    this.write(text, { append: true, lastChunk: true });
  }

  echo() {
    this.addParts(this.attachments);
  }

  report() {
    this.write(JSON.stringify(this.attachments));
  }

  ask(question) {
    this.setState("input-required", question);
  }

  complete() {
    this.setState("completed");
  }

  fail(reason) {
    this.setState("failed", reason);
  }

  addParts(parts, flags) {
    this.publishArtifact({ ...this.ids, artifact: { artifactId: "answer", parts }, ...flags });
  }

  setState(state, text) {
    const message = text && { ...this.message(text), ...this.ids };
    this.publishStatus({ state, message, timestamp: new Date().toISOString() });
  }

  message(text) {
    const parts = [this.textPart(text)];
    return { ...this.fromAgent, messageId: randomUUID(), contextId: this.ids.contextId, parts };
  }
}

export function scriptExecutor(TurnClass) {
  const latestTurns = new Map();
  return {
    async execute(context, bus) {
      const turn = new TurnClass(context, bus);
      latestTurns.set(context.taskId, turn);
      await turn.perform();
    },
    async cancelTask(taskId, bus) {
      new TurnClass(latestTurns.get(taskId).context, bus).setState("canceled");
    },
  };
}
