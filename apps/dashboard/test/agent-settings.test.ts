import mergePatch from "json-merge-patch";
import { expect, test } from "vitest";
import { FIELD_GROUPS } from "../features/agents/agent-fields.ts";
import { patchFor, textIn } from "../features/agents/settings-patch.ts";

const field = (label: string) => FIELD_GROUPS.flatMap((group) => group.fields).find((each) => each.label === label)!;

test.each<[object, Record<string, string>, object]>([
  [{ model: "a/b" }, { Fallbacks: "c/d, e/f" }, { model: { primary: "a/b", fallbacks: ["c/d", "e/f"] } }],
  [{ model: "a/b" }, { Name: " Ops " }, { model: "a/b", name: "Ops" }],
  [{ model: "a/b" }, { Model: "" }, {}],
  [{ sandbox: { mode: "all" } }, { "Sandboxed sessions": "" }, {}],
  [{ thinkingDefault: "low" }, { Thinking: "high" }, { thinkingDefault: "high" }],
  [
    { tools: { bash: { ask: "off" }, group: {} } },
    { Commands: "always" },
    { tools: { bash: { ask: "always" }, group: {} } },
  ],
  [{}, { "Dollars a day": "0", Skills: "[]" }, { budget: { dailyUsd: 0 }, skills: [] }],
])("%j with the edits %j is saved as %j", (block, edits, expected) => {
  const patch = patchFor(
    { ...block },
    Object.entries(edits).map(([label, text]) => [field(label), text]),
  );
  const saved = mergePatch.apply(structuredClone(block), patch);
  expect(saved).toEqual(expected);
  for (const [label, text] of Object.entries(edits)) expect(textIn({ ...saved }, field(label))).toBe(text.trim());
});
