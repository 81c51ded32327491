import { LLMock } from "@copilotkit/aimock";
import { type Message, textContent } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { flat } from "../../../e2e/support/pictures.ts";
import { startHosted } from "../../../e2e/support/providers/hosted.ts";
import { MODEL_APIS } from "../src/index.ts";
import { run, user } from "./harness.ts";

const hosted = await startHosted(new LLMock({ port: 0, host: "127.0.0.1" }).on({}, { content: "ok" }));
afterAll(() => hosted.stop());
const image = {
  type: "image",
  mimeType: "image/png",
  data: (await flat(4, 4).png().toBuffer()).toString("base64"),
} as const;

test.each(MODEL_APIS.filter((api) => /openai|anthropic|google/.test(api)))(
  "over %s, blank text and made-up names in the history are taken",
  async (api) => {
    const names = ["", "multi_tool_use.parallel", "x".repeat(300)];
    const results = [[], textContent(" "), [...textContent(""), image]];
    const messages: Message[] = [
      { role: "user", content: [...textContent(""), image] },
      {
        role: "assistant",
        content: names.map((name) => ({ type: "toolCall", id: "a", name, arguments: {} })),
        stopReason: "toolUse",
      },
      ...results.map((content, index): Message => ({
        role: "toolResult",
        toolCallId: "a",
        toolName: "",
        content,
        isError: index < 2,
      })),
      user("And now?"),
    ];
    const baseUrl = api.startsWith("openai")
      ? `${hosted.url}/v1`
      : api.startsWith("google")
        ? `${hosted.url}/v1beta`
        : hosted.url;
    const providers = {
      local: { baseUrl, api, models: [{ id: "small", input: ["text" as const, "image" as const] }] },
    };
    const { replies } = await run("", { messages, sources: { providers, env: {} } });
    expect(replies.map(({ error, content }) => error ?? content)).toMatchObject([[{ text: "ok" }]]);
  },
);
