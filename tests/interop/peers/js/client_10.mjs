// A strict client on @a2a-js/sdk 1.x.

import * as sdk from "@a2a-js/sdk";
import * as errorClasses from "@a2a-js/sdk/errors";
import { drive } from "./driving.mjs";
import { headersFor } from "./signing_in.mjs";

const unary = (method, Request, Reply) => async (client, params) => {
  const reply = await client[method](Request.fromJSON(params));
  return Reply?.toJSON(reply);
};

const streamed = (method, Request) =>
  async function* (client, params) {
    for await (const event of client[method](Request.fromJSON(params))) {
      yield sdk.StreamResponse.toJSON(event);
    }
  };

// The SDK unwraps the reply to a send.
const SendReply = {
  toJSON: (reply) =>
    "messageId" in reply
      ? { message: sdk.Message.toJSON(reply) }
      : { task: sdk.Task.toJSON(reply) },
};

// The card goes in as JSON: from the SDK's typed form, the verifier drops the security schemes.
async function verifyCard(_client, { card, jwks }) {
  const findKey = async (keyId) => jwks.keys.find((key) => key.kid === keyId);
  await sdk.verifyAgentCardSignature(findKey)(card);
  return "verified";
}

async function sendSignedIn(client, { held, ...params }) {
  const { securityRequirements, securitySchemes } = client.agentCard;
  const names = securityRequirements.flatMap((one) => Object.keys(one.schemes));
  const schemes = names.map((name) => securitySchemes[name].scheme.value);
  const options = { serviceParameters: await headersFor(schemes, held) };
  return SendReply.toJSON(await client.sendMessage(sdk.SendMessageRequest.fromJSON(params), options));
}

const PushConfig = sdk.TaskPushNotificationConfig;

const operations = {
  send_signed_in: sendSignedIn,
  send: unary("sendMessage", sdk.SendMessageRequest, SendReply),
  stream: streamed("sendMessageStream", sdk.SendMessageRequest),
  subscribe: streamed("resubscribeTask", sdk.SubscribeToTaskRequest),
  get: unary("getTask", sdk.GetTaskRequest, sdk.Task),
  cancel: unary("cancelTask", sdk.CancelTaskRequest, sdk.Task),
  list_tasks: unary("listTasks", sdk.ListTasksRequest, sdk.ListTasksResponse),
  set_push: unary("createTaskPushNotificationConfig", PushConfig, PushConfig),
  get_push: unary(
    "getTaskPushNotificationConfig",
    sdk.GetTaskPushNotificationConfigRequest,
    PushConfig,
  ),
  list_push: unary(
    "listTaskPushNotificationConfig",
    sdk.ListTaskPushNotificationConfigsRequest,
    sdk.ListTaskPushNotificationConfigsResponse,
  ),
  delete_push: unary(
    "deleteTaskPushNotificationConfig",
    sdk.DeleteTaskPushNotificationConfigRequest,
  ),
  card: (client) => sdk.AgentCard.toJSON(client.agentCard),
  extended_card: async (client) => sdk.AgentCard.toJSON(await client.getAgentCard()),
  verify_card: verifyCard,
};

await drive(operations, errorClasses);
