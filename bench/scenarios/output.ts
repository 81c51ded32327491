import assert from "node:assert/strict";
import type { InvokeEvent } from "@muster/protocol";
import { until } from "../../e2e/support/index.ts";
import { stream } from "../calls.ts";
import { type Scenario, spread } from "../measure.ts";
import { clockCommand, clockReader, onOutput } from "../output-clock.ts";
import { size } from "../size.ts";
import { openSocket, sendAndWait } from "../trpc-calls.ts";

const LINES = size(100, 40);
const SESSION = "agent:main:output";

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  const command = clockCommand(LINES);

  const toSession: number[] = [];
  using socket = await openSocket(gateway);
  const chat = sendAndWait(socket.call, SESSION);
  await chat("ping: 0");
  await socket.follow(SESSION, onOutput(clockReader(toSession)));
  await chat(`run: ${command}`);
  await until(() => toSession.length === LINES);
  report("A run's tool output, to a WebSocket", spread(toSession));

  const toCaller: number[] = [];
  const read = clockReader(toCaller);
  await stream<Partial<InvokeEvent & { text: string }>>(
    gateway,
    "/v1/tools/invoke",
    { tool: "bash", parameters: { command } },
    ({ text }) => read(text ?? ""),
  );
  assert.equal(toCaller.length, LINES);
  report("A direct call's output, as server events", spread(toCaller));
};
