import type { Client } from "@muster/client";
import pg from "pg";
import { finished, type Gateway, privateDatabaseUrl, turn, until } from "../e2e/support/index.ts";
import { backdate } from "./backdate.ts";
import { CHORES, PROMPTS, type Story } from "./script.ts";

const NIGHTLY_HOUR = 2;
const AUDIT_HOURS_AGO = 70;
/** Hours ago: often in the last day, and twice a day before that. */
const BUSY = [142, 130, 118, 106, 94, 82, 58, 46, 34, 22, 20, 19, 17, 14, 12, 11, 9, 7, 5, 3, 2, 1];

type Scene = [hoursAgo: number, play: () => Promise<unknown>];

/** Plays a week through the gateway, oldest first, and after each hour's work moves it into the past. */
export async function playWeek(gateway: Gateway, story: Story): Promise<void> {
  const { client } = gateway;
  const { automations, keys, sessions, tasks, ledger } = client.api;
  const helpDesk = gateway.clientFor(
    (await keys.create.mutate({ name: "help desk (scripted demo)", role: "operator" })).key,
  );
  const now = new Date();
  const nightly = await automations.create.mutate({
    name: "Nightly dependency report",
    agentId: "research",
    message: PROMPTS.nightly,
    schedule: {
      kind: "cron",
      expression: `${now.getMinutes()} ${NIGHTLY_HOUR} * * *`,
      timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    },
  });
  async function runNightly(fails: boolean): Promise<void> {
    story.outage = fails;
    await finished(client, (await automations.run.mutate({ id: nightly.id })).taskId);
    story.outage = false;
  }
  async function audit(): Promise<void> {
    const { sessionKey } = await sessions.create.mutate({ agentId: "main", label: "Security audit" });
    await turn(client, sessionKey, PROMPTS.audit);
    await until(async () => {
      const undelivered = await tasks.list.query({ deliveryStatus: "pending" });
      const { running, queued } = await ledger.counts.query();
      return undelivered.items.length + running + queued === 0;
    });
  }

  const lastNight = (now.getHours() - NIGHTLY_HOUR + 24) % 24;
  const scenes: Scene[] = [
    ...BUSY.map((hoursAgo): Scene => [hoursAgo, () => doChores(hoursAgo, client, helpDesk)]),
    ...[0, 1, 2, 3, 4].map((nights): Scene => [lastNight + 24 * nights, () => runNightly(nights === 0)]),
    [AUDIT_HOURS_AGO, audit],
  ];
  scenes.sort(([a], [b]) => b - a);
  const database = new pg.Client(privateDatabaseUrl(gateway));
  await database.connect();
  try {
    for (const [index, [hoursAgo, play]] of scenes.entries()) {
      await play();
      await backdate(database, hoursAgo - (scenes[index + 1]?.[0] ?? 0));
    }
  } finally {
    await database.end();
  }
}

/** More of them in the older scenes, each of which stands for half a day. */
function doChores(hoursAgo: number, admin: Client, helpDesk: Client): Promise<unknown> {
  const count = (hoursAgo > 24 ? 4 : 1) + (((hoursAgo * 7) % 11) % 4);
  return Promise.all(
    Array.from({ length: count }, (_, index) => {
      const { agentId, session, prompt } = CHORES[(hoursAgo + index) % CHORES.length]!;
      return turn(session === "support" ? helpDesk : admin, `agent:${agentId}:${session}`, prompt);
    }),
  );
}
