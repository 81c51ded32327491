import { expect, test } from "vitest";
import { createSession, invokeTool, listAgents } from "../../src/index.ts";
import { startCore } from "./harness.ts";

const { newKey } = await startCore({
  config: { agents: { list: [{ id: "main", default: true }, { id: "billing" }, { id: "research" }] } },
});

test.each([
  [undefined, "main"],
  [["research"], "research"],
  [["research", "research"], "research"],
  [["research", "main"], "main"],
])("a key for %j that names no agent gets %s", async (agents, agentId) => {
  const ctx = await newKey({ agents });
  expect((await listAgents(ctx)).items.filter((each) => each.isDefault)).toMatchObject([{ id: agentId }]);
  expect((await createSession(ctx, { incognito: false })).sessionKey).toContain(`agent:${agentId}:`);
  const { result } = await invokeTool(ctx, { tool: "session_status", parameters: {}, dryRun: true });
  expect(result.details).toMatchObject({ agentId });
});

test("a key for several agents, none of them the default, is told to choose, and learns of no other", async () => {
  const ctx = await newKey({ agents: ["billing", "research"] });
  await expect(createSession(ctx, { incognito: false })).rejects.toThrow(
    /^Name an agent: the default one is not on this key. The agents are: billing, research.$/,
  );
});
