import assert from "node:assert/strict";
import { until } from "../../e2e/support/index.ts";
import { CLIENTS, repeat, type Scenario, spread } from "../measure.ts";
import { clockCommand, clockReader, onOutput } from "../output-clock.ts";
import { size } from "../size.ts";
import { openSocket, overHttp, sendAndWait } from "../trpc-calls.ts";

const SUBSCRIBERS = size(1000, 200);
const LINES = size(100, 30);
const SESSION = "agent:main:watched";
/** 12 MB in all, which is more than Linux buffers for a socket, so that the gateway itself meets the stall. */
const FILLER = { messages: 60, text: "a few words. ".repeat(15_500) };

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  const trpc = overHttp(gateway);
  const chat = sendAndWait(trpc, SESSION);
  await chat("ping: 0");

  using stalled = await openSocket(gateway);
  let lastTask: string | null = null;
  await stalled.follow(SESSION, (event) => {
    if (event.type === "task") lastTask = event.task.result;
  });
  stalled.ws.pause();
  for (let count = 0; count < FILLER.messages; count++) {
    await chat(`ping: ${count}\n${FILLER.text}`);
    // This keeps the filler out of the model's context, and out of what later subscribers replay.
    await trpc("mutation", "sessions.reset", { sessionKey: SESSION });
  }

  using sockets = new DisposableStack();
  const delays: number[] = [];
  let replies = 0;
  async function subscribe(): Promise<void> {
    const read = onOutput(clockReader(delays));
    await sockets.use(await openSocket(gateway)).follow(SESSION, (event) => {
      read(event);
      if (event.type === "task" && event.task.status === "succeeded") replies++;
    });
  }
  await repeat(subscribe, { calls: SUBSCRIBERS, seconds: Infinity }, CLIENTS);

  /** A subscriber that falls far behind skips to the text so far, so the share that arrived line by line is given. */
  async function broadcast(lines: number): Promise<string> {
    delays.length = replies = 0;
    await chat(`run: ${clockCommand(lines)}`);
    await until(() => replies === SUBSCRIBERS, 60_000);
    assert.ok(delays.length > 0 && delays.every(Number.isFinite));
    return `${spread(delays, 99)}, ${Math.floor((delays.length * 100) / (lines * SUBSCRIBERS))}% of lines`;
  }

  await broadcast(20);
  report(`Output to ${SUBSCRIBERS} sockets, one more stalled`, await broadcast(LINES));
  stalled.ws.resume();
  const last = await chat("ping: last");
  await until(() => replies === 2 * SUBSCRIBERS, 60_000);
  await until(() => lastTask === last || stalled.ws.readyState === stalled.ws.CLOSED, 60_000);
  report("The stalled one, when it read again", lastTask === last ? "caught up" : "had been cut off");
  stalled.ws.terminate();
  report(`Output to ${SUBSCRIBERS} sockets, none stalled`, await broadcast(LINES));
};
