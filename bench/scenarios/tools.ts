import assert from "node:assert/strict";
import { invoke, listLimit } from "../calls.ts";
import { CLIENTS, latency, type Scenario, STEADY, throughput } from "../measure.ts";

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();

  async function read(): Promise<void> {
    assert.match(await invoke(gateway, "read", { path: "note.txt" }), /heliotrope/);
  }

  async function bash(id: number): Promise<void> {
    assert.equal(await invoke(gateway, "bash", { command: `echo $((${id} + 1))` }), String(id + 1));
  }

  async function list(id: number): Promise<void> {
    assert.match(await invoke(gateway, "sessions_list", { limit: listLimit(id) }), /agent:main:main/);
  }

  await invoke(gateway, "write", { path: "note.txt", content: "heliotrope\n" });
  report("A direct call, read", await latency(read));
  report("A direct call, bash", await latency(bash));
  report(`Direct calls to read, ${CLIENTS} clients`, await throughput(read));
  report(`A different list each, ${CLIENTS} clients`, await throughput(list, STEADY, STEADY));
};
