import { expect, type Page } from "@playwright/test";
import { startSingleSignOn } from "../support/single-sign-on.ts";
import { signIn, test } from "./fixtures.ts";

const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

async function picture(page: Page, name: string): Promise<void> {
  if (process.env.PICTURES) await page.screenshot({ path: test.info().outputPath(`${name}.png`) });
}

test("a person joins by a link, makes a key, and later comes in through the provider", async ({
  page,
  browser,
  managed,
}) => {
  const { gateway } = managed;
  const { api } = gateway.client;
  await api.teams.create.mutate({ name: "Support", agents: ["main"] });
  await signIn(page, `${gateway.url}/people`, gateway.adminKey);
  await press(page, "Add a person");
  await page.getByLabel("Name").fill("Ada");
  await page.getByLabel("Email").fill("ada@example.test");
  await page.getByRole("combobox", { name: "Team" }).selectOption({ label: "Support" });
  await picture(page, "add");
  await press(page, "Add");
  await press(page, "Make the link");
  const link = await page.getByRole("group", { name: "sign-in link" }).innerText();
  await press(page, "Done");
  await picture(page, "people");
  await page.goto(`${gateway.url}/teams`);
  await expect(page.getByRole("table", { name: "People in Support" })).toContainText("Ada");
  await picture(page, "teams");

  await using context = await browser.newContext();
  const ada = await context.newPage();
  await ada.goto(link);
  await expect(ada.getByText("This link signs you in as Ada")).toBeVisible();
  await picture(ada, "join");
  await press(ada, "Continue");
  await ada.getByRole("link", { name: "Ada", exact: true }).click();
  await expect(ada.getByRole("table", { name: "Sign-ins" })).toContainText("this browser");
  await press(ada, "New key");
  await expect(ada.getByLabel("Role").getByRole("option")).toHaveText(["runner", "member"]);
  await ada.getByLabel("Name").fill("my script");
  await press(ada, "Create key");
  await press(ada, "Done");
  await expect(ada.getByRole("table", { name: "Keys" })).toContainText("my script");
  await picture(ada, "account");
  await page.goto(link);
  await expect(page.getByRole("main").getByRole("alert")).toContainText("was used already");

  using sso = await startSingleSignOn();
  await api.config.patch.mutate({ patch: { signIn: sso.settings } });
  await page.context().clearCookies();
  // To a browser, localhost and the provider's 127.0.0.1 are two sites, as they would be in use.
  const terminal = `${gateway.url.replace("127.0.0.1", "localhost")}/login?challenge=${"0".repeat(64)}`;
  sso.next({ name: "Stranger" });
  await page.goto(terminal);
  await press(page, "Continue with Example SSO");
  await expect(page.getByRole("main").getByRole("alert")).toContainText("None of your groups gives access");
  await picture(page, "refused");
  await page.context().clearCookies();
  await sso.signInPage(page, page.url(), { name: "Ada", email: "ada@example.test", email_verified: true });
  await expect(page).toHaveURL(terminal);
  await press(page, "Show the code");
  await expect(page.getByRole("group", { name: "code" })).toHaveText(/^[\w-]{43}$/);
  await picture(page, "terminal");
  // From then on she comes in through the provider only.
  await expect(ada.getByRole("heading", { name: "Sign in" })).toBeVisible();
});
