// The command line and the HTTP server of every JavaScript agent.

import { parseArgs } from "node:util";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import {
  agentCardHandler,
  jsonRpcHandler,
  restHandler,
  UserBuilder,
} from "@a2a-js/sdk/server/express";
import express from "express";
import { scriptExecutor } from "./script.mjs";

const FLAGS = ["socket", "binding", "card", "extended-card"];
const HANDLERS = { JSONRPC: jsonRpcHandler, "HTTP+JSON": restHandler };

/** No handler is given `legacyCompat`, so a 1.0 agent is strict. */
export function serve(TurnClass, readCard) {
  const options = Object.fromEntries(FLAGS.map((name) => [name, { type: "string" }]));
  const flags = parseArgs({ options }).values;
  const requestHandler = new DefaultRequestHandler(
    readCard(JSON.parse(flags.card)),
    new InMemoryTaskStore(),
    scriptExecutor(TurnClass),
    undefined, // the default event buses,
    undefined, // push config store
    undefined, // and push sender
    async () => readCard(JSON.parse(flags["extended-card"])),
  );
  express()
    .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
    .use(HANDLERS[flags.binding]({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
    .listen({ fd: Number(flags.socket) });
}
