// The command line and the servers of every JavaScript agent.

import { parseArgs, promisify } from "node:util";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import {
  agentCardHandler,
  jsonRpcHandler,
  restHandler,
  UserBuilder,
} from "@a2a-js/sdk/server/express";
import { A2AService, grpcService } from "@a2a-js/sdk/server/grpc";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import express from "express";
import { scriptExecutor } from "./script.mjs";

const FLAGS = ["socket", "binding", "card", "extended-card"];
const HANDLERS = { JSONRPC: jsonRpcHandler, "HTTP+JSON": restHandler };
const ANY_PORT = "127.0.0.1:0"; // In a card, this stands for the gRPC address.

async function bindGrpc() {
  const server = new Server();
  const bind = promisify(server.bindAsync.bind(server));
  return [server, `127.0.0.1:${await bind(ANY_PORT, ServerCredentials.createInsecure())}`];
}

/** No handler is given `legacyCompat`, so a 1.0 agent is strict. */
export async function serve(TurnClass, readCard) {
  const options = Object.fromEntries(FLAGS.map((name) => [name, { type: "string" }]));
  const flags = parseArgs({ options }).values;
  const [grpcServer, address] = flags.binding === "GRPC" ? await bindGrpc() : [null, ANY_PORT];
  const card = (flag) => readCard(JSON.parse(flags[flag].replaceAll(ANY_PORT, address)));
  const requestHandler = new DefaultRequestHandler(
    card("card"),
    new InMemoryTaskStore(),
    scriptExecutor(TurnClass),
    undefined, // the default event buses,
    undefined, // push config store
    undefined, // and push sender
    async () => card("extended-card"),
  );
  const handling = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  const app = express();
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  if (grpcServer) grpcServer.addService(A2AService, grpcService(handling));
  else app.use(HANDLERS[flags.binding](handling));
  app.listen({ fd: Number(flags.socket) });
}
