// The program that Muster ships for `runtime: {type: "rpc"}`: the agent loop, with its hooks sent over stdio.
import { createInterface } from "node:readline";
import { setUpNetwork } from "@muster/network";
import { JSONRPCClient, JSONRPCServer, JSONRPCServerAndClient } from "json-rpc-2.0";
import { runLoop } from "../run-loop.ts";
import type { LoopRequest, ToolStep } from "../types.ts";

await setUpNetwork(process.env);

const peer = new JSONRPCServerAndClient(
  new JSONRPCServer(),
  new JSONRPCClient((message) => void process.stdout.write(`${JSON.stringify(message)}\n`)),
);

peer.addMethod("assistant.message", async (params: LoopRequest) => {
  // The loop times the model's silence itself. These tell the gateway only that this process is not stuck.
  const heartbeat = setInterval(() => peer.notify("assistant.progress", {}), params.silenceMs / 4);
  let results: ToolStep[] = [];
  try {
    await runLoop({
      ...params,
      signal: new AbortController().signal,
      onDelta: (channel, text) => peer.notify("assistant.delta", { channel, text }),
      async onAssistant(message) {
        ({ results } = await peer.request("assistant.step", message));
      },
      callTool: async () => results.shift() ?? "stop",
    });
    return {};
  } finally {
    clearInterval(heartbeat);
  }
});

createInterface({ input: process.stdin })
  .on("line", (line) => void peer.receiveAndSend(JSON.parse(line)))
  .on("close", () => process.exit());
