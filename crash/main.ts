import { parseArgs } from "node:util";
import { type Fault, FAULTS } from "./faults.ts";
import { runCrashSuite } from "./run.ts";

const USAGE = "Usage: npm run crash -- [--tasks=N] [--scale=N] [SEED...], each a whole number.";
const { values, positionals: given } = parseArgs({
  options: { tasks: { type: "string", default: "2000" }, scale: { type: "string", default: "1" } },
  allowPositionals: true,
  strict: false,
});
if (
  [...given, ...Object.values(values)].some((each) => !/^\d+$/.test(String(each))) ||
  Object.keys(values).length > 2
) {
  console.error(USAGE);
  process.exit(2);
}
const LEAST_TASKS = Number(values.tasks);
const scale = Number(values.scale);

let failed = false;
console.log(
  "| Seed | Tasks | Children | Commands | Looks | Posts | Faults | Resumed | Parked | Poison | Failed | Lost | Slowest takeover | Violations | Time |",
);
for (const seed of given.length > 0 ? given.map(Number) : [1, 2, 3, 4, 5]) {
  const started = performance.now();
  // A message makes 1.5 tasks on average.
  const plan = { seed, faults: Object.keys(FAULTS) as Fault[], messages: LEAST_TASKS / 1.4, perSecond: 40, scale };
  const { violations, evidence, faults, takeoverSeconds } = await runCrashSuite({
    ...plan,
    onProgress: (fault, accepted) =>
      console.error(`  ${Math.round((performance.now() - started) / 1000)} s: ${fault}, ${accepted} messages so far`),
  });
  const { tasks, effects, posts } = evidence;
  if (tasks.length < LEAST_TASKS) violations.push({ rule: "enough work", detail: `only ${tasks.length} tasks ran` });
  const parked = [...evidence.events.values()]
    .flat()
    .filter((event) => event.type === "task" && event.task.waitingOn === "model");
  const row = [
    seed,
    tasks.length,
    tasks.filter((task) => task.childSessionKey).length,
    effects.filter((effect) => !effect.includes("/")).length,
    effects.filter((effect) => effect.includes("/")).length,
    posts.length,
    faults.length,
    tasks.filter((task) => task.attempts > 1).length,
    new Set(parked.map((event) => event.taskId)).size,
    faults.filter((fault) => fault === "poison").length,
    tasks.filter((task) => task.status === "failed").length,
    tasks.filter((task) => task.status === "lost").length,
    `${Math.max(...takeoverSeconds).toFixed(1)} s`,
    violations.length,
    `${Math.round((performance.now() - started) / 1000)} s`,
  ];
  console.log(`| ${row.join(" | ")} |`);
  for (const { rule, detail } of violations.slice(0, 20)) console.error(`${rule}: ${detail}`);
  failed ||= violations.length > 0;
}
process.exit(failed ? 1 : 0);
