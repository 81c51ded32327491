// memory_search: its time at 100,000 lines and, with LOCOMO set to that data's locomo10.json, how much it finds.
import assert from "node:assert/strict";
import { appendFile, mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { MemoryPassage } from "@muster/protocol";
import { invoke } from "../../e2e/support/access.ts";
import { readLocomo } from "../locomo.ts";
import { longestStall, withStallProbe } from "../longest-stall.ts";
import { latency, type Scenario, timed } from "../measure.ts";

const LINES = 100_000;
const READ_CHARS = 4000;

/** A made-up word, of 20,000 whose frequencies fall as those of real words do. */
function word(): string {
  const rank = Math.floor(20_000 ** Math.random());
  return rank
    .toString(8)
    .replaceAll(/\d/g, (digit) => "bafekilomunupiro".slice(2 * Number(digit), 2 * Number(digit) + 2));
}
const words = (count: number): string => Array.from({ length: count }, word).join(" ");

export const run: Scenario = async ({ start, report, nodeOptions }) => {
  await using gateway = await start({}, withStallProbe(nodeOptions));
  const workspace = gateway.workspace("main");

  async function search(query: string): Promise<MemoryPassage[]> {
    const { result, error } = await invoke(gateway, { tool: "memory_search", parameters: { query, maxResults: 25 } });
    assert.ok(result, error?.message);
    return (result.details as { results: MemoryPassage[] }).results;
  }

  async function remember(files: Map<string, string[]>): Promise<void> {
    await rm(join(workspace, "memory"), { recursive: true, force: true });
    await mkdir(join(workspace, "memory"), { recursive: true });
    for (const [path, lines] of files) await writeFile(join(workspace, path), `${lines.join("\n")}\n`);
  }

  const shares = { Answerable: [] as number[], Adversarial: [] as number[] };
  for (const { files, questions } of process.env.LOCOMO ? await readLocomo(process.env.LOCOMO) : []) {
    await remember(files);
    for (const { question, evidence, adversarial } of questions) {
      const read = (await search(question)).map(({ snippet }) => snippet).join("\n");
      const found = evidence.filter((line) => read.slice(0, READ_CHARS).includes(line));
      shares[adversarial ? "Adversarial" : "Answerable"].push(found.length / evidence.length);
    }
  }
  for (const [kind, all] of Object.entries(shares)) {
    const mean = all.reduce((sum, share) => sum + share, 0) / all.length;
    if (all.length > 0) report(`${kind} questions: evidence found`, `${mean.toFixed(3)}, over ${all.length} questions`);
  }

  const ask = async (): Promise<void> => assert.ok((await search(`When did Ida ${words(6)} in May?`)).length > 0);
  async function once(name: string): Promise<void> {
    let time = 0;
    const stall = await longestStall(gateway, async () => (time = await timed(ask)));
    report(name, `${time.toFixed(0)} ms, longest stall ${stall.toFixed(0)} ms`);
  }
  for (const count of [1, 2000]) {
    const paths = Array.from(
      { length: count },
      (_, day) => `memory/${new Date(1.6e12 + day * 864e5).toISOString().slice(0, 10)}.md`,
    );
    const lines = (): string[] =>
      Array.from({ length: LINES / count }, (_, at) => `${at % 2 ? "Ida" : "Ole"}: ${words(16)}.`);
    await remember(new Map(paths.map((path) => [path, lines()])));
    await once(`${LINES} lines in ${count} files: the first search`);
    report("  later ones", await latency(ask));
    await appendFile(join(workspace, paths[0]!), "One more line.\n");
    await once("  after a file has changed");
  }
};
