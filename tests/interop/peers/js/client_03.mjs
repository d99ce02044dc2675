// A client on @a2a-js/sdk 0.3, whose objects are plain JSON.

import * as errorClasses from "@a2a-js/sdk/client";
import { drive } from "./driving.mjs";

const call = (method) => (client, params) => client[method](params);

const operations = {
  send: call("sendMessage"),
  stream: call("sendMessageStream"),
  subscribe: call("resubscribeTask"),
  get: call("getTask"),
  cancel: call("cancelTask"),
  set_push: call("setTaskPushNotificationConfig"),
  get_push: call("getTaskPushNotificationConfig"),
  list_push: call("listTaskPushNotificationConfig"),
  delete_push: call("deleteTaskPushNotificationConfig"),
  card: (client) => client.agentCard,
  extended_card: (client) => client.getAgentCard(),
};

await drive(operations, errorClasses);
