import { randomUUID } from "node:crypto";
import { z } from "zod";
import { type Gateway, finished, turn, until } from "../e2e/support/index.ts";
import { addPerson } from "../e2e/support/people.ts";
import { MANUAL_PROMPTS } from "./manual.ts";
import { CHORES, PROMPTS } from "./script.ts";

/** Makes the last few minutes by using the gateway, as a user would. Returns a member's sign-in link. */
export async function seed(gateway: Gateway): Promise<string> {
  const { client } = gateway;
  const { sessions, tasks, approvals, evals, network, questions } = client.api;
  async function open(agentId: string, label: string): Promise<string> {
    return (await sessions.create.mutate({ agentId, label })).sessionKey;
  }

  await turn(client, await open("research", "Error logs"), PROMPTS.outage);

  const crawl = await sessions.send.mutate({
    sessionKey: await open("research", "Documentation"),
    message: PROMPTS.crawl,
  });
  await until(async () => (await tasks.get.query({ id: crawl.taskId })).status === "running");
  await tasks.cancel.mutate({ id: crawl.taskId });
  await finished(client, crawl.taskId);

  await turn(client, await open("main", "Release readiness"), PROMPTS.delegate);

  await sessions.send.mutate({ sessionKey: await open("deployer", "Staging"), message: PROMPTS.deploy });
  await until(async () => (await approvals.list.query({ status: "pending" })).items.length > 0);

  await turn(client, await open("main", "Returns"), PROMPTS.refund);

  const notes = await turn(client, "agent:main:main", PROMPTS.notes);
  await evals.addCase.mutate({ taskId: notes.id, expect: { called: "write", contains: "checklist.md" } });
  await client.waitForEvaluation((await evals.start.mutate({ set: "regressions" })).id);

  // Where the system cannot confine commands, these would wait for approval.
  if (!(await network.reach.query({ agentId: "main" })).unconfined) {
    await turn(client, await open("main", "Status page"), PROMPTS.status);
    await turn(client, "agent:main:main", PROMPTS.disk);
  }

  await turn(client, await open("main", "Release day"), MANUAL_PROMPTS.remember);

  await sessions.send.mutate({ sessionKey: await open("main", "Maintenance"), message: PROMPTS.window });
  await until(async () => (await questions.list.query({ status: "pending" })).items.length > 0);

  await runFromCi(gateway);
  await postAlert(gateway);
  return addTeam(gateway);
}

async function runFromCi(gateway: Gateway): Promise<void> {
  const { key } = await gateway.client.api.keys.create.mutate({ name: "CI (scripted demo)", role: "runner" });
  await gateway.clientFor(key).run({
    message: PROMPTS.report,
    files: [{ path: "results.csv", text: "test,result\nlogin,passed\nsearch,passed\ncheckout,failed\n" }],
    output: z.object({ failures: z.array(z.string()) }),
    metadata: { pipeline: "tests" },
  });
}

async function postAlert(gateway: Gateway): Promise<void> {
  const secret = randomUUID();
  const { id } = await gateway.client.api.automations.create.mutate({
    name: "Alerts from monitoring",
    message: `${PROMPTS.alert} {{payload.summary}}`,
    schedule: { kind: "webhook", auth: "bearer" },
    secret,
  });
  const answer = await gateway.fetch(`/hooks/automations/${id}`, { key: secret, body: { summary: "Slow checkout" } });
  await finished(gateway.client, ((await answer.json()) as { taskId: string }).taskId);
}

async function addTeam(gateway: Gateway): Promise<string> {
  const { teams, people } = gateway.client.api;
  const team = await teams.create.mutate({ name: "Help desk", agents: ["main"] });
  await addPerson(gateway, "An operator (scripted demo)", [team, "operator"]);
  const member = await addPerson(gateway, "A member (scripted demo)", [team, "member"]);
  const { sessionKey } = await member.client.api.sessions.create.mutate({
    agentId: "main",
    label: "A member's own chat",
  });
  await turn(member.client, sessionKey, CHORES[0]!.prompt);
  return gateway.url + (await people.invite.mutate({ id: member.id })).path;
}
