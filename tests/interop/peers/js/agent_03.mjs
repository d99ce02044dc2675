// An agent on @a2a-js/sdk 0.3.

import { Turn } from "./script.mjs";
import { serve } from "./serving.mjs";

class Turn03 extends Turn {
  fromAgent = { kind: "message", role: "agent" };

  receivedParts() {
    return this.context.userMessage.parts;
  }

  textPart(text) {
    return { kind: "text", text };
  }

  publishMessage(message) {
    this.bus.publish(message);
  }

  publishTask() {
    if (this.context.task) return;
    const { taskId: id, contextId } = this.ids;
    this.bus.publish({ kind: "task", id, contextId, status: { state: "submitted" } });
  }

  publishStatus(status) {
    const final = status.state !== "working";
    this.bus.publish({ kind: "status-update", ...this.ids, status, final });
  }

  publishArtifact(update) {
    this.bus.publish({ kind: "artifact-update", ...update });
  }
}

await serve(Turn03, (card) => card);
