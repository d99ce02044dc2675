// A client on @a2a-js/sdk 0.3, whose objects are plain JSON.

import * as errorClasses from "@a2a-js/sdk/client";
import { drive } from "./driving.mjs";
import { headersFor } from "./signing_in.mjs";

const call = (method) => (client, params) => client[method](params);

async function sendSignedIn(client, { held, ...params }) {
  const { security, securitySchemes } = client.agentCard;
  const schemes = security.flatMap(Object.keys).map((name) => securitySchemes[name]);
  return client.sendMessage(params, { serviceParameters: await headersFor(schemes, held) });
}

const operations = {
  send_signed_in: sendSignedIn,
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
