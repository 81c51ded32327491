import assert from "node:assert/strict";
import { applyLive, type LiveState } from "@muster/protocol";
import { until } from "../../e2e/support/index.ts";
import { chatWith, invoke, plainTurn } from "../calls.ts";
import { CLIENTS, repeat, type Scenario, spread } from "../measure.ts";
import { megabytes, treePss } from "../pss.ts";
import { size } from "../size.ts";
import { SLOW_WORD_MS, slowText } from "../slow-reply.ts";
import { openSocket, overHttp } from "../trpc-calls.ts";

const RUNS = size(1000, 200);
const EVERY_RUN = { calls: RUNS, seconds: Infinity };
const PROBES = { calls: Infinity, seconds: size(10, 3) };

export const run: Scenario = async ({ start, report }) => {
  if (process.platform !== "linux") return report("Streams", "not measured: PSS needs Linux");
  await using gateway = await start();
  const trpc = overHttp(gateway);
  const read = async (): Promise<void> => assert.equal(await invoke(gateway, "read", { path: "note" }), "heliotrope");

  await invoke(gateway, "write", { path: "note", content: "heliotrope" });
  // A light warm-up, since a heap that load had already grown would hide what the runs take.
  await repeat((id) => plainTurn(chatWith(gateway), id), { calls: CLIENTS, seconds: Infinity }, CLIENTS);
  report("A direct call, before", spread(await repeat(read, { calls: 300, seconds: 2 }), 99));
  const before = await treePss(gateway.pid);

  using sockets = new DisposableStack();
  const runs: { id: number; taskId: string; text(): string }[] = [];
  async function begin(id: number): Promise<void> {
    const sessionKey = `agent:main:s${id}`;
    const { taskId } = await trpc<{ taskId: string }>("mutation", "sessions.send", {
      sessionKey,
      message: `slow: ${id}`,
    });
    let live: LiveState | null = null;
    void sockets.use(await openSocket(gateway)).follow(sessionKey, (event) => (live = applyLive(live, event)));
    runs.push({ id, taskId, text: () => live?.text ?? "" });
  }
  const began = performance.now();
  await repeat(begin, EVERY_RUN, CLIENTS);
  await until(() => runs.every(({ text }) => text()), 180_000);
  report(`Until ${RUNS} runs all stream`, `${((performance.now() - began) / 1000).toFixed(1)} s`);

  const words = (): number[] => runs.map(({ text }) => text().split(" ").length);
  const [wordsBefore, probed] = [words(), performance.now()];
  const times = await repeat(read, PROBES);
  const gains = words().map((count, index) => count - wordsBefore[index]!);
  const due = (RUNS * (performance.now() - probed)) / SLOW_WORD_MS;
  const during = await treePss(gateway.pid);
  assert.ok(Math.min(...gains) > 0, "A run stopped streaming");
  for (const { id, text } of runs) assert.ok(slowText(String(id)).startsWith(text()), text());

  report("A direct call, meanwhile", `${spread(times, 99)}, of ${times.length}`);
  report("Words that arrived, of the model's pace", `${Math.round((gains.reduce((a, b) => a + b) * 100) / due)}%`);
  const each = `${Math.round((during - before) / RUNS / 1000)} KB`;
  report("Memory a run, with its subscriber", `${each} (${megabytes(before)} to ${megabytes(during)}, with Postgres)`);

  const cancel = (): Promise<void> => trpc("mutation", "tasks.cancel", { id: runs.pop()!.taskId });
  await repeat(cancel, EVERY_RUN, CLIENTS);
};
