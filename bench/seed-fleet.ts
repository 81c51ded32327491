import assert from "node:assert/strict";
import { HOOK_SECRET } from "../e2e/support/chat/webhook.ts";
import type { Gateway } from "../e2e/support/index.ts";
import { chatWith, invoke, plainTurn } from "./calls.ts";
import { type Bench, CLIENTS, repeat } from "./measure.ts";

/**
 * At scale 1: 20 each of agents, keys, automations, conversations, secrets, teams and standing approvals; 100 people,
 * each with a budget, and memories; and 200 sessions, tasks and direct calls. It is all made through the API.
 */
export async function startFleet(start: Bench["start"], scale: number): Promise<Gateway> {
  const few = Array.from({ length: 20 * scale }, (_, n) => n);
  const ops = { secret: HOOK_SECRET, url: "http://127.0.0.1:9/unused" };
  const gateway = await start({
    agents: { list: [{ id: "main" }, ...few.map((n) => ({ id: `helper${n}` }))] },
    channels: { webhook: { accounts: { ops } } },
    notifications: few.slice(0, 5 * scale).map((n) => ({ ...ops, id: `rule${n}`, on: ["gateway.down"] })),
  });
  const { approvals, automations, budgets, conversations, keys, memory, people, secrets, teams } = gateway.client.api;
  for (const n of few) {
    const agentId = `helper${n}`;
    await keys.create.mutate({ name: `pipeline${n}`, role: "operator", agents: [agentId] });
    const schedule = { kind: "interval", everySeconds: 86_400 } as const;
    await automations.create.mutate({ name: `Digest ${n}`, agentId, message: "Sum up", schedule });
    await conversations.open.mutate({
      agentId,
      channel: "webhook",
      account: "ops",
      kind: "direct",
      peerId: `peer${n}`,
    });
    await secrets.set.mutate({ name: `TOKEN_${n}`, value: crypto.randomUUID(), hosts: ["example.com"], agents: ["*"] });
    await approvals.allow.mutate({ agentId, prefix: `npm run job${n} *` });
    const team = await teams.create.mutate({ name: `Team ${n}`, agents: [agentId] });
    for (let member = 5 * n; member < 5 * n + 5; member++) {
      const details = { name: `Person ${member}`, email: `p${member}@example.com` };
      const { id } = await people.create.mutate({ ...details, teams: [{ teamId: team.id, role: "member" }] });
      await budgets.set.mutate({ subject: `person:${id}`, dailyUsd: 5 });
      await memory.add.mutate({ agentId: "main", text: `Invoice ${member} goes to supplier${member % 37}.` });
    }
  }
  const many = { calls: 200 * scale, seconds: Infinity };
  await repeat((id) => plainTurn(chatWith(gateway), id), many, CLIENTS);
  await repeat(async () => assert.ok(await invoke(gateway, "session_status", {})), many, CLIENTS);
  return gateway;
}
