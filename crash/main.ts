import { type Fault, FAULTS } from "./faults.ts";
import { runCrashSuite } from "./run.ts";

const LEAST_TASKS = 2000;
const given = process.argv.slice(2);
if (given.some((seed) => !/^\d+$/.test(seed))) {
  console.error("Usage: npm run crash -- [SEED...], where a seed is a whole number.");
  process.exit(2);
}

let failed = false;
console.log(
  "| Seed | Tasks | Children | Commands | Posts | Faults | Resumed | Parked | Poison | Failed | Lost | Slowest takeover | Violations | Time |",
);
for (const seed of given.length > 0 ? given.map(Number) : [1, 2, 3, 4, 5]) {
  const started = performance.now();
  // A message makes 1.6 tasks on average.
  const plan = { seed, faults: Object.keys(FAULTS) as Fault[], messages: LEAST_TASKS / 1.5, perSecond: 40 };
  const { violations, evidence, faults, takeoverSeconds } = await runCrashSuite(plan);
  const { tasks, effects, posts } = evidence;
  if (tasks.length < LEAST_TASKS) violations.push({ rule: "enough work", detail: `only ${tasks.length} tasks ran` });
  const parked = [...evidence.events.values()]
    .flat()
    .filter((event) => event.type === "task" && event.task.waitingOn === "model");
  const row = [
    seed,
    tasks.length,
    tasks.filter((task) => task.childSessionKey).length,
    effects.length,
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
