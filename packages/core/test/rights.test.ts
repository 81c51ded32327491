import * as fc from "fast-check";
import { expect, test } from "vitest";
import { actsAsFreely, combineRights, lesserTrust } from "../src/access/rights.ts";
import type { AgentConfig } from "../src/kernel/config.ts";
import { type Rights, TRUST_LEVELS } from "../src/kernel/context.ts";
import type { SessionRow } from "../src/sessions/records.ts";
import { sessionRights } from "../src/sessions/session-rights.ts";

const limit = (...values: string[]) => fc.option(fc.subarray(values), { freq: 2 });
const scope = fc.constantFrom("self", "tree", "agent", "all");
const ask = fc.constantFrom("off", "elevated", "on-miss", "always");
const rights: fc.Arbitrary<Rights> = fc.record({
  asker: fc.constantFrom("key:a", "sender:webhook:ops:b", null),
  trust: fc.constantFrom(...TRUST_LEVELS),
  keyId: fc.constantFrom("a", null),
  agents: limit("x", "y"),
  sessions: limit("root", "child", "other"),
  conversations: fc.record({ ids: limit("c1", "c2"), ofSessions: limit("root", "other") }),
  narrowing: fc.array(
    fc.record({ layer: fc.constant("key"), path: fc.constant(""), patterns: fc.subarray(["read", "bash"]) }),
  ),
  widestScope: scope,
  leastAsk: ask,
  sandboxed: fc.boolean(),
});
const agent = fc.record({
  visibility: scope,
  exec: fc.record({ ask }),
  sandbox: fc.record({ mode: fc.constantFrom("off", "non-main", "all") }),
});
const session = fc.record({
  key: fc.constant("child"),
  ancestors: fc.constant(["root"]),
  guest: fc.boolean(),
  sandboxed: fc.boolean(),
});

const within = (narrow: string[] | null, wide: string[] | null) =>
  !wide || narrow?.every((each) => wide.includes(each));
const withChild = (sessions: string[] | null) => (sessions?.includes("root") ? [...sessions, "child"] : sessions);

function expectNoWider(after: Rights, before: Rights) {
  expect(actsAsFreely(before, after)).toBe(true);
  expect(lesserTrust(after.trust, before.trust)).toBe(after.trust);
  expect(within(after.agents, before.agents)).toBe(true);
  expect(within(after.sessions, withChild(before.sessions))).toBe(true);
  expect(within(after.conversations.ids, before.conversations.ids)).toBe(true);
  expect(within(after.conversations.ofSessions, before.conversations.ofSessions)).toBe(true);
  expect(after.narrowing).toEqual(expect.arrayContaining(before.narrowing));
}

test("through any retries and sessions, work keeps its asker and its rights only narrow", async () => {
  const step = fc.oneof(fc.record({ retriedBy: rights }), fc.record({ agent, session }));
  await fc.assert(
    fc.property(rights, fc.array(step, { minLength: 1, maxLength: 6 }), (first, steps) => {
      let now = first;
      for (const each of steps) {
        const before = now;
        if ("retriedBy" in each) {
          now = combineRights(before, each.retriedBy);
          expectNoWider(now, each.retriedBy);
        } else now = sessionRights(each.agent as AgentConfig, each.session as unknown as SessionRow, before);
        expectNoWider(now, before);
        expect(now.asker).toBe(first.asker);
      }
    }),
    { seed: 16, numRuns: 300 },
  );
});
