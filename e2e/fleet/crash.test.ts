import { describe, expect, test } from "vitest";
import { check, RULES } from "../../crash/check.ts";
import type { Evidence } from "../../crash/evidence.ts";
import { type Fault, FAULTS } from "../../crash/faults.ts";
import { runCrashSuite } from "../../crash/run.ts";
import { buildUnfenced } from "../../crash/unfenced.ts";

/** For each rule, damage to sound evidence that the rule must notice. */
const FORGERIES: Record<keyof typeof RULES, (evidence: Evidence) => unknown> = {
  "nothing lost": ({ accepted }) => accepted.push({ ...accepted[0]!, label: "m9-9" }),
  "only the poison ends badly": ({ tasks }) => (tasks.find((task) => task.status === "succeeded")!.status = "lost"),
  "one final state": ({ tasks }) => (tasks[0]!.status = "cancelled"),
  "one run at a time": ({ events }) => {
    const all = [...events.values()].flat();
    all.find((event) => event.type === "message" && event.message.role === "assistant")!.taskId = "another";
  },
  "in order": ({ accepted }) => accepted.reverse(),
  "no tool twice": ({ effects }) => effects.push(effects[0]!),
  "each call accounted for": ({ auditedLooks }) => auditedLooks.splice(0),
  "delivered once": ({ posts }) => posts.push({ ...posts[0]!, webhookId: "another" }),
};

describe.concurrent("the crash suite", { timeout: 300_000 }, () => {
  test("three gateways keep every promise through each kind of fault", async () => {
    const faults = Object.keys(FAULTS) as Fault[];
    const { violations, evidence } = await runCrashSuite({ seed: 1, faults, messages: 1, perSecond: 8 });
    expect(violations).toEqual([]);
    expect(evidence.tasks.some((task) => task.attempts > 1)).toBe(true);
    expect(evidence.tasks.filter((task) => task.status === "lost")).toHaveLength(1);
    expect(evidence.tasks.some((task) => task.childSessionKey)).toBe(true);
    for (const [rule, forge] of Object.entries(FORGERIES)) {
      const forged = structuredClone(evidence);
      forge(forged);
      expect(check(forged).map((violation) => violation.rule)).toContain(rule);
    }
  });

  test("without fencing, the checker finds that a command ran twice", async () => {
    await using unfenced = await buildUnfenced();
    const plan = { seed: 1, messages: 1, perSecond: 4, env: unfenced.env };
    const { violations } = await runCrashSuite({ ...plan, faults: ["pause"] });
    expect(violations.map(({ rule }) => rule)).toContain("no tool twice");
  });
});
