import { expect, type Page } from "@playwright/test";
import { configFor, startGateway, startModel } from "../support/index.ts";
import { startSingleSignOn } from "../support/single-sign-on.ts";
import { callThen, replies, say, test } from "./fixtures.ts";

/** A headless browser shows no notification and refuses the permission, so the page gets a class that records them. */
const NOTIFICATIONS = `
  window.shown = [];
  window.Notification = class extends EventTarget {
    static permission = "default";
    static async requestPermission() { return (Notification.permission = "granted"); }
    constructor(title, { body }) { super(); shown.push(Object.assign(this, { body, open: true })); }
    close() { this.open = false; }
  };`;

async function picture(page: Page, name: string): Promise<void> {
  if (process.env.PICTURES) await page.screenshot({ path: test.info().outputPath(`${name}.png`) });
}

test("two people sign in through the provider: one answers the agent, and the other approves their command", async ({
  page: ann,
  browser,
}) => {
  const options = [{ label: "Staging", description: "Safe to break" }, { label: "Production" }];
  const ask = {
    name: "ask_user",
    args: { questions: [{ id: "where", header: "Where", question: "Where to?", options }] },
  };
  const deploy = callThen(
    { name: "bash", args: { command: "echo deployed-$((40+2))" } },
    (result) => `Result: ${result}`,
  );
  await using model = await startModel((request) =>
    request.lastUser.includes("Plan") ? callThen(ask, (result) => `Heard: ${result}`)(request) : deploy(request),
  );
  using sso = await startSingleSignOn();
  const config = configFor(model, {
    agents: { defaults: { approvals: { approvers: ["team:Ops"], selfApproval: false } } },
    tools: { exec: { ask: "always" } },
    signIn: { ...sso.settings, groups: [{ group: "ops", team: "Ops", role: "member" }] },
  });
  await using gateway = await startGateway({ privatePostgres: true, config });
  await gateway.client.api.teams.create.mutate({ name: "Ops", agents: ["main"] });

  await using other = await browser.newContext();
  await other.addInitScript(NOTIFICATIONS);
  const bob = await other.newPage();
  await sso.signInPage(bob, `${gateway.url}/approvals`, { name: "Bob", groups: ["ops"] });
  await bob.getByRole("button", { name: "Notify me on this computer" }).click();
  const shown = () => bob.evaluate("shown.map(({ body, open }) => ({ body, open }))");

  const account = { name: "Ann", groups: ["ops"] };
  const { sessionKey } = await (await sso.signIn(gateway, account)).api.sessions.create.mutate({ agentId: "main" });
  await sso.signInPage(ann, `${gateway.url}/sessions?key=${sessionKey}`, account);
  await say(ann, "Plan the release");
  const question = ann.getByRole("article", { name: "Question" });
  await question.getByRole("radio", { name: "Staging" }).check();
  await picture(ann, "question");
  await question.getByRole("button", { name: "Answer" }).click();
  await expect(replies(ann).last()).toContainText('"where":["Staging"]');

  await say(ann, "Deploy");
  const [hers, his] = [ann, bob].map((page) => page.getByRole("article", { name: "Approval request" }));
  await expect(hers!).toContainText("your own request");
  await expect(hers!.getByRole("button", { name: "Allow once" })).toHaveCount(0);
  await expect(his!).toContainText(/for Ann.*echo deployed/s);
  await expect(his!.getByRole("link")).toHaveCount(0);
  const body = "main asks to use bash on the host, for Ann.";
  await expect.poll(shown).toEqual([{ body, open: true }]);
  await Promise.all([picture(ann, "asker"), picture(bob, "approver")]);
  await his!.getByRole("button", { name: "Allow once" }).click();
  await expect(replies(ann).last()).toContainText("deployed-42");
  await expect.poll(shown).toEqual([{ body, open: false }]);
});
