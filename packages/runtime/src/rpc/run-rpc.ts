import type { AssistantMessage } from "@muster/protocol";
import { createJSONRPCRequest, isJSONRPCRequest, isJSONRPCResponse, JSONRPCServer } from "json-rpc-2.0";
import { type RunningProgram, supervise } from "../program/supervise.ts";
import { type Program, ProgramFault } from "../program/types.ts";
import type { LoopRequest } from "../types.ts";
import { GatewayMethods, Stopped } from "./gateway-methods.ts";
import { shippedProgram, sourcesFor } from "./shipped-program.ts";
import { plainMessage } from "./wire.ts";

const REQUEST_ID = 1;

export function runRpc(request: LoopRequest, program: Program | { cwd: string }): Promise<void> {
  const own = "command" in program && program.command ? program : undefined;
  return supervise(request, own ?? shippedProgram(program.cwd), 0, (running) => converse(request, running, !own));
}

/** Every plain field of the request travels; JSON leaves out the hooks. */
function paramsOf(request: LoopRequest, { transcript }: RunningProgram, shipped: boolean): object {
  return {
    ...request,
    signal: undefined,
    messages: shipped ? transcript : transcript.map(plainMessage),
    sources: shipped ? sourcesFor(request.model, request.sources) : undefined,
  };
}

/** Handles one message at a time, so hooks run in order and never overlap. */
async function converse(
  request: LoopRequest,
  running: RunningProgram,
  shipped: boolean,
): Promise<AssistantMessage | undefined> {
  const { child } = running;
  const methods = new GatewayMethods(request, running);
  // What a method throws ends the run. It is not for the program to see.
  const thrown: unknown[] = [];
  const server = new JSONRPCServer({ errorListener: (_, error) => thrown.push(error) });
  server.addMethod("assistant.progress", () => null);
  server.addMethod("assistant.delta", (params) => methods.delta(params));
  server.addMethod("assistant.step", (params) => methods.step(params, shipped));
  server.addMethod("tool.call", (params) => methods.toolCall(params));

  void child.send(createJSONRPCRequest(REQUEST_ID, "assistant.message", paramsOf(request, running, shipped)));
  for await (const message of child.messages()) {
    if (isJSONRPCRequest(message)) {
      const response = await server.receive(message);
      if (thrown[0] instanceof Stopped) break;
      if (thrown.length > 0) throw thrown[0];
      if (response) await child.send(response);
    } else if (isJSONRPCResponse(message) && message.error) {
      throw new ProgramFault(`answered with an error: ${message.error.message ?? JSON.stringify(message.error)}`);
    } else if (isJSONRPCResponse(message) && message.id === REQUEST_ID) {
      return methods.lastMessage(message.result);
    } else {
      throw new ProgramFault(`sent neither a request nor the answer to request ${REQUEST_ID}`);
    }
  }
  return undefined;
}
