import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cliFor } from "../support/cli-process.ts";
import { configFor, gate, startGateway, startModel, turn, until } from "../support/index.ts";

const killed = gate();
const model = await startModel(async ({ system, lastUser, lastToolResult }) => {
  if (lastUser === "hang") return { text: "Working", hang: true };
  if (lastUser === "unpaid" && !system.includes("Paid")) return { status: 402, text: "No credit" };
  if (lastToolResult !== undefined) return `Found ${lastToolResult}`;
  if (lastUser.startsWith("How long")) return `You have ${/\d+ days/.exec(system)?.[0] ?? "no time"}.`;
  const number = /^Look up (\d+)$/.exec(lastUser)?.[1];
  if (Number(number) >= 60) await killed.wait();
  return number ? { calls: [{ name: "read", args: { path: number } }] } : lastUser;
});
const gateway = await startGateway({ config: configFor(model) });
afterAll(() => gateway.stop().then(() => model.stop()));
const { muster, json, start } = cliFor(gateway);

function file(name: string, text: string | Buffer): string {
  const path = join(gateway.home, "repository", name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

const SET = `\uFEFF# What support must get right\r
cases:\r
  - name: Refunds <&>\r
    message: How long do I have?\r
    expect: { contains: 30 days }\r
  - message: hello\r
`;

test("a file fails with 4 and in JUnit, and passes with the draft that mends it", async () => {
  const [set, junit] = [file("support.yaml", SET), join(gateway.home, "reports/junit.xml")];
  const failed = await muster("eval", set, "--junit", junit);
  expect(failed).toMatchObject({ code: 4, stderr: expect.stringContaining("1 of 2 trials passed, and 100% must.") });
  expect(failed.stdout).toMatch(/Refunds <&> +0\/1 +The reply lacks "30 days"/);
  expect(readFileSync(junit, "utf8")).toMatch(
    /<testsuite name="main.support" tests="2" failures="1" errors="0">\s+<testcase [^>]*name="Refunds &#60;&#38;&#62;"[^>]*><failure message="The reply lacks &#34;30 days/,
  );
  expect((await muster("eval", set, "--min-pass", "50%")).code).toBe(0);

  const prompts = dirname(file("agent/AGENTS.md", "Refunds are given for 30 days."));
  const mended = await json("eval", set, "--prompts", prompts, "--against", "current", "--repeats", "4");
  expect(mended).toMatchObject({ candidate: { passed: 8 }, comparison: { verdict: "better" } });
  const back = ["--against", mended.run.candidate, "--repeats", "4", "--min-pass", "0", "--junit", junit];
  expect(await muster("eval", set, ...back)).toMatchObject({ code: 4, stderr: expect.stringContaining("is worse") });
  expect(readFileSync(junit, "utf8")).toMatch(/name="No worse than the baseline"[^>]*><failure/);
});

test("neither the exit code nor JUnit says more than the scored trials show", async () => {
  const cases = "cases: [{ message: unpaid }, { message: a, expect: { equals: b } }]";
  const [set, junit] = [file("unpaid.yaml", cases), join(gateway.home, "reports/unpaid.xml")];
  const unknown = { code: 1, stderr: expect.stringMatching(/1 of 2 trials could not be scored\..*No credit/) };
  expect(await muster("eval", set, "--min-pass", "50")).toMatchObject(unknown);
  expect((await muster("eval", set, "--min-pass", "51")).code).toBe(4);

  const paid = ["--prompts", dirname(file("paid/agents.md", "Paid")), "--against", "current", "--junit", junit];
  const alone = await muster("eval", file("alone.yaml", "cases: [{ message: unpaid }]"), ...paid);
  expect(alone).toMatchObject({ ...unknown, stdout: expect.stringContaining("were not compared") });
  expect(readFileSync(junit, "utf8")).toMatch(/name="No worse than the baseline"[^>]*><error/);
});

test("a check is for the text as it was written, though YAML would read a number", async () => {
  const set = `cases:
  - { message: "19.90", expect: { equals: 19.90, maxUsd: 0.10 } }
  - { message: "Room 42", expect: { notContains: [0042, true] } }
  - { message: "19.95", expect: { contains: 19.90 } }`;
  const { cases } = await json("eval", file("numbers.yaml", set), "--min-pass", "0");
  expect(cases).toMatchObject([1, 1, 0].map((passed) => ({ candidate: { passed } })));
});

test("a set goes from a file to the gateway and back, and a wrong file is refused by its cause", async () => {
  expect((await muster("eval", "import", file("stored.yml", SET))).stdout).toBe("Cases stored: 2\n");
  expect(await json("eval", "list")).toEqual({ items: [{ agentId: "main", set: "stored", cases: 2 }] });
  const exported = file("exported.yaml", (await muster("eval", "export", "stored")).stdout);
  for (const set of ["stored", exported])
    expect(await json("eval", set)).toMatchObject({ run: { set: "stored" }, candidate: { passed: 1, scored: 2 } });
  expect((await muster("eval", "remove", "stored")).stdout).toBe("Cases removed: 2\n");
  expect(await muster("eval", "stored")).toMatchObject({ code: 1, stderr: expect.stringContaining('no set "stored"') });
  expect(await muster("eval", file("misspelt.yaml", SET.replace("contains", "contain")))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/misspelt.yaml: cases.*expect.*contain/),
  });
});

test("a set is read from JSON with comments, and from UTF-16", async () => {
  const commented = file("commented.json", '// Support\r\n{ "cases": [{ "message": "a" } /* so far */,] }');
  expect(await json("eval", "import", commented)).toEqual({ cases: 1 });
  expect(await json("eval", "import", file("wide.yaml", Buffer.from(SET, "utf16le")))).toEqual({ cases: 2 });
});

test("the manual's file is a valid set", async () => {
  const manual = readFileSync(join(import.meta.dirname, "../../docs/guides/evaluate-a-change.md"), "utf8");
  const example = file("manual.yaml", /```yaml.*\n([^]*?)```/.exec(manual)![1]!);
  expect(await json("eval", "import", example)).toEqual({ cases: 2 });
});

test("a task is rated and replayed from the command line", async () => {
  const { id } = await turn(gateway.client, "agent:main:rated", "How long is it?");
  expect((await muster("tasks", "rate", id, "bad", "--note", "It is 14 days.")).code).toBe(0);
  expect((await json("tasks", "list", "--feedback", "bad")).items).toMatchObject([{ id }]);
  const prompts = dirname(file("other/AGENTS.md", "It is 14 days."));
  expect(await muster("tasks", "replay", id, "--prompts", prompts)).toMatchObject({
    code: 0,
    stdout: "You have 14 days.\n",
  });
  expect((await muster("tasks", "replay", id, "--candidate", "original")).stdout).toBe("You have no time.\n");
});

test("Ctrl-C cancels the run", async () => {
  using running = start(["eval", file("slow.json", '{ "cases": [{ "message": "hang" }] }')]);
  const request = await until(() => model.requests.find(({ lastUser }) => lastUser === "hang"));
  running.child.kill("SIGINT");
  expect((await running.ended).code).toBe(130);
  await until(() => request.abandoned);
});

test("a set of 200 cases survives a killed gateway, and each case is replayed once", { timeout: 180_000 }, async () => {
  const cases = Array.from({ length: 200 }, (_, at) => ({
    message: `Look up ${at}`,
    calls: [{ tool: "read", arguments: { path: String(at) }, result: `entry ${at}` }],
    expect: { equals: `Found entry ${at}`, called: "read" },
  }));
  using running = start(["eval", file("large.json", JSON.stringify({ cases })), "--json"]);
  await until(() => model.requests.some(({ lastUser }) => lastUser === "Look up 62"), 90_000);
  await gateway.kill();
  killed.open();
  await gateway.restart();

  const { code, stdout, stderr } = await running.ended;
  expect(code, stderr).toBe(0);
  const { run, candidate } = JSON.parse(stdout);
  expect(candidate).toMatchObject({ passed: 200, scored: 200 });
  const tasks = await gateway.client.api.tasks.list.query({ metadata: { evaluation: run.id }, limit: 200 });
  expect([new Set(tasks.items.map(({ title }) => title)).size, tasks.nextCursor]).toEqual([200, null]);
  expect(tasks.items.some(({ attempts }) => attempts > 1)).toBe(true);
});
