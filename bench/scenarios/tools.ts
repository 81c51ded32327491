import assert from "node:assert/strict";
import { invoke } from "../calls.ts";
import { CLIENTS, latency, type Scenario, STEADY, throughput } from "../measure.ts";

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();

  async function read(): Promise<void> {
    assert.match(await invoke(gateway, "read", { path: "note.txt" }), /heliotrope/);
  }

  async function bash(id: number): Promise<void> {
    assert.equal(await invoke(gateway, "bash", { command: `echo $((${id} + 1))` }), String(id + 1));
  }

  async function list(limit: number): Promise<void> {
    assert.match(await invoke(gateway, "sessions_list", { limit }), /agent:main:main/);
  }

  await invoke(gateway, "write", { path: "note.txt", content: "heliotrope\n" });
  report("A direct call, read", await latency(read));
  report("A direct call, bash", await latency(bash));
  report(`Direct calls to read, ${CLIENTS} clients`, await throughput(read));
  report(`The same list, ${CLIENTS} clients`, await throughput(() => list(100), STEADY, STEADY));
  report(`A different list each, ${CLIENTS} clients`, await throughput((id) => list(1 + (id % 200)), STEADY, STEADY));
};
