// The command loop of every JavaScript client. harness/driver.py describes the lines.

import { createInterface } from "node:readline";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";
import { InterceptingCall } from "@grpc/grpc-js";

const HTTP_TRANSPORTS = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory };

// The SDKs print remarks of their own, and standard output is for the lines alone.
console.debug = console.info = console.log = console.error;

function emit(command, line) {
  process.stdout.write(`${JSON.stringify({ id: command.id, ...line })}\n`);
}

function announcingFetch(command) {
  return (url, init = {}) => {
    const headers = new Headers({ ...init.headers, ...command.headers });
    const rpcMethod = JSON.parse(init.body ?? "{}").method ?? null;
    emit(command, { request: { url, version: headers.get("A2A-Version"), rpcMethod } });
    return fetch(url, { ...init, headers });
  };
}

function announcingInterceptor(command, address) {
  return (options, nextCall) => {
    const request = { address, grpcMethod: options.method_definition.path };
    return new InterceptingCall(nextCall(options), {
      start(metadata, listener, next) {
        for (const [name, value] of Object.entries(command.headers)) metadata.set(name, value);
        request.version = metadata.get("a2a-version")[0] ?? null;
        next(metadata, listener);
      },
      sendMessage(message, next) {
        emit(command, { request: { ...request, tenant: message.tenant || null } });
        next(message);
      },
    });
  };
}

/** An interceptor is not told the address, so each is made once the SDK has chosen one. */
function announcingGrpc(command) {
  return {
    protocolName: "GRPC",
    create(address, card) {
      const grpcCallOptions = { interceptors: [announcingInterceptor(command, address)] };
      return new GrpcTransportFactory({ grpcCallOptions }).create(address, card);
    },
  };
}

/** Nothing is given `legacyCompat`, so a 1.0 client is strict. */
function connect(command) {
  const options = { fetchImpl: announcingFetch(command) };
  const OverHttp = HTTP_TRANSPORTS[command.binding];
  return new ClientFactory({
    transports: [OverHttp ? new OverHttp(options) : announcingGrpc(command)],
    cardResolver: new DefaultAgentCardResolver(options),
  }).createFromUrl(command.url);
}

/** The SDK's class for the error, or else the code, which is all that a stream's error keeps. */
function identify(error, errorClasses) {
  const name = ["TaskNotFoundError", "TaskNotCancelableError", "UnsupportedOperationError"].find(
    (candidate) => error instanceof errorClasses[candidate],
  );
  const code = error.message.match(/Code: (-\d+)/)?.[1];
  return name ?? (code ? Number(code) : error.name);
}

async function obey(command, operations, errorClasses) {
  try {
    const outcome = await operations[command.operation](await connect(command), command.params);
    const values = outcome?.[Symbol.asyncIterator] ? outcome : [outcome ?? null];
    for await (const value of values) emit(command, { value });
    emit(command, { done: true });
  } catch (error) {
    emit(command, { error: { identity: identify(error, errorClasses), text: String(error) } });
  }
}

export async function drive(operations, errorClasses) {
  for await (const line of createInterface({ input: process.stdin })) {
    obey(JSON.parse(line), operations, errorClasses);
  }
}
