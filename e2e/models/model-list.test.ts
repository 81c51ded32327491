// Listing makes no request, so the made-up key below goes nowhere.
import { afterAll, expect, test } from "vitest";
import { issue } from "../support/access.ts";
import { configFor, startGateway, startModel } from "../support/index.ts";

const model = await startModel(() => "ok");
const eyes = { id: "eyes", name: "Eyes", input: ["text", "image"], reasoning: true, contextWindow: 8000 };
const gateway = await startGateway({
  config: configFor(model, {
    models: {
      providers: {
        local: { models: [{ id: "small" }, eyes] },
        anthropic: { apiKey: "made-up-key-for-a-list" },
        openai: { baseUrl: model.url },
      },
    },
    agents: {
      defaults: { models: { "local/large": { alias: "Big" } } },
      list: [
        { id: "main", default: true, model: { primary: "local/small", fallbacks: ["nowhere/spare"] } },
        { id: "other", model: "local/tuned" },
      ],
    },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));

test("an operator gets the configured models, the aliases and a keyed catalog, and nothing unreachable", async () => {
  const { client } = await issue(gateway, { agents: ["main"] });
  const { items } = await client.api.models.list.query();
  expect(items.filter((each) => !each.model.startsWith("anthropic/"))).toMatchObject([
    { model: "local/eyes", name: "Eyes", aliases: [], contextWindow: 8000, reasoning: true, input: eyes.input },
    { model: "local/large", aliases: ["big"], contextWindow: null, reasoning: false, input: ["text"] },
    { model: "local/small" },
  ]);
  expect(items.map((each) => each.model)).toContain("anthropic/claude-sonnet-5-6");
});

test("a model that only one agent names is listed for the keys of that agent", async () => {
  const { client } = await issue(gateway, { agents: ["other"] });
  expect((await client.api.models.list.query()).items.map((each) => each.model)).toContain("local/tuned");
});
