import { text as readText } from "node:stream/consumers";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { RequestBodies } from "../src/request-body.ts";
import { MODEL_APIS } from "../src/types.ts";
import { calling, result, run, serve, user } from "./harness.ts";

const AWKWARD = ['"', "\\", "\n", "\0", "é", "😀", "$&", "\u2028", "7"];

test("a body is byte for byte the JSON of its payload, whatever the requests before it held", async () => {
  const unit = fc.constantFrom(...AWKWARD, "\uD83D");
  const text = fc
    .tuple(fc.string({ unit, maxLength: 3 }), fc.constantFrom(1, 999, 1000))
    .map(([each, n]) => each.repeat(n));
  const message = fc.record({ content: fc.oneof(text, fc.array(fc.record({ text })), fc.jsonValue()) });
  const payload = fc.record({ system: text, messages: fc.array(message, { maxLength: 5 }) });
  await fc.assert(
    fc.property(fc.array(payload, { maxLength: 4 }), (payloads) => {
      const bodies = new RequestBodies();
      for (const each of [...payloads, ...payloads]) {
        const whole = JSON.stringify(each);
        expect(Buffer.concat(bodies.pieces(JSON.stringify(bodies.shorten(each)))).toString()).toBe(whole);
        expect(JSON.stringify(each)).toBe(whole);
      }
    }),
    { seed: 24, numRuns: 100 },
  );
});

test.each(MODEL_APIS)("over %s long texts arrive whole and in their places", async (api) => {
  let body = "";
  const baseUrl = await serve((request, response) => {
    void readText(request).then((text) => ((body = text), response.writeHead(400).end("{}")));
  });
  const texts = ["system", "question", "first", "second"].map((name) => name + AWKWARD.join(name).repeat(100));
  const [systemPrompt, question, first, second] = texts;
  await run("", {
    sources: { providers: { local: { baseUrl, api, models: [] } }, env: {} },
    systemPrompt,
    messages: [user(question), calling("a", "b"), result("a", first), result("b", second)],
  });
  const sent: unknown[] = [];
  JSON.parse(body, (_, value) => (typeof value === "string" && value.length > 1000 && sent.push(value), value));
  expect(sent.filter((text) => text !== systemPrompt)).toEqual([question, first, second]);
  expect(sent).toContain(systemPrompt);
});
