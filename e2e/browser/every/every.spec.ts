// Each kind of fault, over every form and action in rows/. Two kinds share a test where one visit shows both.
import { globSync, readFileSync } from "node:fs";
import { expect, type Locator, type Page } from "@playwright/test";
import { test as base } from "../fixtures.ts";
import {
  click,
  held,
  open,
  type Rows,
  startWorld,
  type,
  type Typed,
  type Use,
  watchWrites,
  type World,
} from "./world.ts";

const ROWS: Rows = {};
for (const path of globSync(`${import.meta.dirname}/rows/*.ts`).toSorted())
  Object.assign(ROWS, (await import(path)).rows);

const DASHBOARD = new URL("../../../apps/dashboard/", import.meta.url).pathname;
const SOURCES = globSync(`${DASHBOARD}{app,features}/**/*.{ts,tsx}`).map((path) => readFileSync(path, "utf8"));
const USES = SOURCES.flatMap((text) => [...text.matchAll(/\buse(Form|Action)\b(?=[(<])(?:\(\s*"([^"]+)")?/g)]);
const FORMS = USES.filter(([, kind]) => kind === "Form").map(([, , name]) => name!);
const REPLACING_ACTIONS = ["config.import", "config.rollback"];
const VALIDATOR_TEXT = /too (small|big)|invalid|expected \w+,|received|unrecognized|[<>]=|undefined|\bnull\b/i;

interface Each extends Use {
  name: string;
  form: Locator;
  button: Locator;
}

let count = 0;
const test = base.extend<
  { each: (names: string[], run: (use: Each) => Promise<void>) => Promise<void> },
  { world: World }
>({
  world: [
    // oxlint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
    async ({}, provide) => {
      const world = await startWorld();
      await provide(world);
      await world.stop();
    },
    { scope: "worker", timeout: 90_000 },
  ],
  // ROW="agent|key" runs only the rows whose names start so.
  each: async ({ page, world }, provide) => {
    await page.clock.install();
    await page.emulateMedia({ reducedMotion: "reduce" });
    page.setDefaultTimeout(20_000);
    await provide(async (names, run) => {
      for (const name of names.filter((each) => each in ROWS && new RegExp(`^(${process.env.ROW ?? ""})`).test(each))) {
        await base
          .step(name, async () => {
            const use = await ROWS[name]!({ ...world, page, id: `r${++count}x` });
            const form = page.locator(`[data-form="${name}"]`).first();
            const button =
              use.press ??
              form
                .locator("[type=submit]")
                .or(page.locator(`[data-action="${name}"]`))
                .first();
            await run({ ...use, name, form, button });
          })
          .catch(async (error: Error) => {
            // The other rows still run.
            expect.soft(error.message, name).toBeUndefined();
            await page.clock.resume();
          });
      }
    });
  },
});
test.setTimeout(400_000);

const eventually = (check: () => Promise<void>) => expect(check).toPass({ timeout: 20_000, intervals: [30, 60, 200] });
const storage = (page: Page) => page.evaluate<string>("JSON.stringify([sessionStorage, localStorage])");

test("every form and action of the dashboard has a name of its own, and a row", () => {
  expect(USES.map(([call, , name]) => name ?? `${call} with no literal name`).toSorted()).toEqual(
    Object.keys(ROWS).toSorted(),
  );
  const unguarded = SOURCES.filter((text) => /\.mutate\b/.test(text) && !/\buse(Form|Action)\(/.test(text));
  expect(unguarded).toEqual([]);
});

test("a second click neither acts again nor acts on something else, and all that was typed is saved", async ({
  page,
  world,
  each,
}) => {
  const writes = watchWrites(page);
  await each(Object.keys(ROWS), async (use) => {
    writes.length = 0;
    await open(page, world, use, "load");
    if (use.press !== null) {
      // A page may read by POST before it shows the form.
      await use.form.or(use.button).first().waitFor();
      writes.length = 0;
      await type(use.form, use.type ?? {});
      await expect(use.button).toBeEnabled();
      if (FORMS.includes(use.name))
        expect(await held(use.form), "the row types in every control").toEqual(use.type ?? {});
      await page.clock.fastForward(700);
      await use.button.hover();
      // The page's time stands still, so the last click comes 300 ms after the first however slow the machine is.
      await page.clock.pauseAt((await page.evaluate<number>("Date.now()")) + 5000);
      const press = async (clickCount: number) => {
        await page.mouse.down({ clickCount });
        await page.mouse.up({ clickCount });
      };
      await press(1);
      await press(2);
      for (let step = 0; step < 5; step++) await page.clock.runFor(60);
      await press(1);
      await page.clock.resume();
    }
    await eventually(use.done);
    expect(writes).toHaveLength(use.preview ? 0 : 1);
    if (!use.type) return;
    await expect(use.form.getByRole("alert").or(page.getByRole("region", { name: "Conflict" }))).toHaveCount(0);
    if (!use.preview) await eventually(async () => expect(await storage(page)).not.toContain(`:${use.name}:`));
  });
});

test("a refusal is in plain words, and a draft outlives it, a click outside, a link and a reload", async ({
  page,
  world,
  each,
}) => {
  const stored: [Each, Typed][] = [];
  await each(FORMS, async (use) => {
    if (!use.type) return;
    await open(page, world, use);
    if (Object.values(use.type).some((value) => typeof value === "string")) expect(use.bad).toBeDefined();
    if (typeof use.bad === "object") {
      await type(use.form, { ...use.type, ...use.bad });
      await click(page, use.button);
      const alerts = page.getByRole("main").or(page.getByRole("dialog")).getByRole("alert");
      await expect(alerts.first()).toContainText(/\w+ \w+ \w+/);
      expect((await alerts.allInnerTexts()).join("\n")).not.toMatch(VALIDATOR_TEXT);
      expect(await held(use.form)).toEqual({ ...use.type, ...use.bad });
    }
    await type(use.form, use.type);
    const draft = { ...use.type };
    for (const secret of await use.form.locator("[type=password]").all()) {
      expect(await storage(page)).not.toContain(await secret.inputValue());
      draft[(await secret.getAttribute("name"))!] = "";
    }
    if (use.unstored) expect(await storage(page)).not.toContain(`:${use.name}:`);
    else stored.push([use, draft]);
    await page.mouse.click(1, 1);
    if (!use.unstored || use.signedOut) return;
    await open(page, world, use);
    await expect.poll(() => held(use.form)).toEqual(draft);
  });
  await page.reload();
  for (const [use, draft] of stored) {
    await test.step(`${use.name}, after the reload`, async () => {
      await open(page, world, use);
      await expect.poll(() => held(use.form)).toMatchObject(draft);
    });
  }
});

test("a stale save is refused, shows the other version and keeps the draft", async ({ page, world, each }) => {
  // The gateway's word of the other save is held back, so that it is the gateway that must refuse.
  let withheld: (() => void)[] | undefined;
  await page.routeWebSocket(/./, (client) => {
    const server = client.connectToServer();
    server.onMessage((message) => (withheld ? withheld.push(() => client.send(message)) : client.send(message)));
  });
  page.on("response", (response) => {
    if (response.request().method() !== "POST") return;
    for (const send of withheld ?? []) send();
    withheld = undefined;
  });
  await each([...FORMS, ...REPLACING_ACTIONS], async (use) => {
    expect(use.theirs).toBeDefined();
    if (typeof use.theirs !== "object") return;
    await open(page, world, use);
    await type(use.form, use.type ?? {});
    await expect(use.button).toBeEnabled();
    withheld = [];
    await use.theirs.save();
    await click(page, use.button);
    const conflict = page.getByRole("region", { name: "Conflict" });
    await expect(conflict).toContainText(use.theirs.shows);
    await use.theirs.kept();
    if (!use.type) return;
    expect(await held(use.form)).toEqual({ ...use.type, ...use.theirs.merged });
    if (use.theirs.final) return;
    await click(page, conflict.getByRole("button", { name: "Keep my changes" }));
    await click(page, use.button);
    await eventually(use.done);
    if (use.theirs.merged) await use.theirs.kept();
  });
});

test("an approval that moves under the pointer takes no click until it has been there a moment", async ({
  page,
  world,
  each,
}) => {
  const writes = watchWrites(page);
  await each(["approval.decide"], async (use) => {
    await open(page, world, use);
    await use.button.hover();
    const pending = async () => (await world.api.approvals.list.query({ status: "pending" })).items;
    const cards = page.getByRole("article", { name: "Approval request" });
    const [first, ...rest] = await pending();
    await page.clock.pauseAt((await page.evaluate<number>("Date.now()")) + 5000);
    await world.api.approvals.decide.mutate({ id: first!.id, decision: "deny" });
    await eventually(async () => {
      await page.clock.runFor(100);
      expect(await cards.count()).toBe(rest.length);
    });
    await page.mouse.down();
    await page.mouse.up();
    await page.clock.runFor(700);
    expect(writes.filter((path) => path.includes("approvals.decide"))).toEqual([]);
    await page.mouse.down();
    await page.mouse.up();
    await page.clock.resume();
    await expect(cards).toHaveCount(rest.length - 1);
  });
});
