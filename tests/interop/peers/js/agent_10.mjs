// A strict agent on @a2a-js/sdk 1.x.

import {
  AgentCard,
  Message,
  Part,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";
import { Turn } from "./script.mjs";
import { serve } from "./serving.mjs";

class Turn10 extends Turn {
  fromAgent = { role: "ROLE_AGENT" };

  receivedParts() {
    return this.context.userMessage.parts.map(Part.toJSON);
  }

  textPart(text) {
    return { text };
  }

  publishMessage(message) {
    this.bus.publish(AgentEvent.message(Message.fromJSON(message)));
  }

  // This SDK wants a task first on every turn, also on one that continues a task.
  publishTask() {
    const { taskId: id, contextId } = this.ids;
    const fresh = { id, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
    this.bus.publish(AgentEvent.task(this.context.task ?? Task.fromJSON(fresh)));
  }

  publishStatus(status) {
    const state = `TASK_STATE_${status.state.toUpperCase().replace("-", "_")}`;
    const update = TaskStatusUpdateEvent.fromJSON({ ...this.ids, status: { ...status, state } });
    this.bus.publish(AgentEvent.statusUpdate(update));
  }

  publishArtifact(update) {
    this.bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
  }
}

await serve(Turn10, AgentCard.fromJSON);
