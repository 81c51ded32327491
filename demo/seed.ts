import { type Gateway, finished, turn, until } from "../e2e/support/index.ts";
import { PROMPTS } from "./script.ts";

/** Makes the last few minutes by using the gateway, as a user would. */
export async function seed({ client }: Gateway): Promise<void> {
  const { sessions, tasks, approvals, evals } = client.api;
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
  await turn(client, "agent:main:main", PROMPTS.disk);
}
