import * as fc from "fast-check";
import { expect, test } from "vitest";
import { answerOf, isSilence, partReasoning, spokenOf, withoutToken } from "../src/index.ts";

const WRAPPED = [
  "<think>hm</think>",
  "\n<THINK>\nhm\n</THINK>\n\n",
  "<thinking>hm</thinking> ",
  "<think>hm</thinking>\r\n",
  "<thought>hm</thought>",
  "<reasoning>hm</reasoning>\n",
  "<seed:think>hm</seed:think>",
  "<think></think>\n<think>hm</think>",
  "<think>hm</think>\n</think>\n",
  "<think>hm, an open fence:\n```js\n</think>",
  "<think>hm, it ends with `</think>`, so</think>",
  "hm, let me see.\n</think>\n\n",
  "hm</think>",
  "hm. </think> ",
  "</think>\n",
  "[THINK]hm[/THINK]",
  "hm[/THINK]",
  "◁think▷hm◁/think▷",
  "<|channel>thought\nhm<channel|>",
  "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>",
  "<|start|>assistant<|channel|>analysis<|message|>hm<|channel|>final<|message|>",
  "<|channel|>final<|message|>",
  "analysisWe hm.assistantfinal",
  "<|START_THINKING|>hm<|END_THINKING|><|START_RESPONSE|>",
];
const WHOLE = [
  "Plain.",
  "Use this:\n```xml\n<tool_call>\n<think>\n```\nAnd then the rest.",
  "```\n<think>a</think>\n</think>\nNO_REPLY\n```",
  "~~~\n<think>\na\n</think>\n~~~\nRest.",
  "````md\n```\n<think>a</think>\n```\n<think>b</think>\n````",
  "```md\n```xml\n<a/>\n```\n<think>b</think>\n```",
  "- Step\n  ```\n  <think>a</think>\n  ```",
  "Code.\n\n    <think>a</think>\n\n\t</think>\n\n    NO_REPLY\n\nRest.",
  "Mind `<think>a</think>` and ``a ` b.</think>`` too.",
  "A span `over.\n<think>a</think>\nlines` stays.",
  "Models wrap it in <think>reasoning</think> tags.",
  "Close it with </think> and go on.",
  'It ends at "</think>"',
  "<think> is the tag that opens it.",
  "<think> and </think> are its tags.",
  "The format is:\n<think>\nsteps\n</think>\nanswer",
  "Open it.\n<think>\nAnd the rest, which never closes it.",
  "<result>\n<reasoning>Cheap.</reasoning>\n<thinking>Yes.</thinking>\n</result>",
  "Fill this in.\n<reasoning>why</reasoning>",
  'Sure.\n<tool_call>{"x":1}</tool_call>\nRest.',
  "> <think>quoted</think>",
  "Harmony ends a message with <|end|> or <|return|>.",
  "analysisResult is undefined.",
  "No reply.",
  "Say NO_REPLY to stay quiet.",
  "The token is:\nNO_REPLY",
  "Write to no_reply@example.com",
];

test.each(WRAPPED)("%j before an answer is reasoning", (wrapped) => {
  expect(answerOf(`${wrapped}Yes.`)).toBe("Yes.");
  expect(answerOf(wrapped)).toBe("");
  expect(isSilence(`${wrapped}NO_REPLY`)).toBe(true);
});

test.each(WHOLE)("%j is left whole", (text) => expect(spokenOf(text)).toBe(text));

test.each([
  ["<think>cut off", ""],
  ["One.\n\n<think>hm</think>\n\nTwo.", "One.\n\nTwo."],
  ["One.<thinking>hm</thinking> Two.", "One. Two."],
  ["<think>hm</think>The literal </think> is stray.", "The literal </think> is stray."],
  ["<|channel|>final<|message|>yes<|return|>", "yes"],
  ["\n    <think>a</think>\n", "    <think>a</think>"],
  ["Cut.\n```\nNO_REPLY", "Cut.\n```\nNO_REPLY"],
  ["Nothing new.\n\nNO_REPLY", "Nothing new."],
  ["Sent. **NO_REPLY**", "Sent."],
  ["NO_REPLY\n\nOne more thing.", "One more thing."],
])("of %j, the asker gets %j", (text, spoken) => expect(spokenOf(text)).toBe(spoken));

const SILENT = ["NO_REPLY", " NO_REPLY.\n", "**NO_REPLY**", "`NO_REPLY`", '"NO_REPLY"', "[NO_REPLY]", "no_reply"];
test.each([...SILENT, "NO\\_REPLY", "NO REPLY", "NO_REPLY\nNO_REPLY"])(
  "%j is silence, at every point of it",
  (text) => {
    expect(isSilence(text)).toBe(true);
    expect(answerOf(text)).not.toBe("");
    for (let end = 0; end <= text.length; end++) expect(settled(text.slice(0, end))).toBe("");
  },
);

const settled = (text: string) => withoutToken(partReasoning(text, false), false);

test("any answer comes whole out of any wrapper, and its stream never has to take anything back", async () => {
  const answers = fc.constantFrom(...WHOLE.filter((each) => !/^(<think>|analysis)/.test(each)));
  const opened = WRAPPED.filter((each) => !each.startsWith("hm"));
  await fc.assert(
    fc.property(fc.constantFrom("", ...opened), answers, fc.constantFrom("", "\n", "\n\nNO_REPLY"), (a, answer, z) => {
      const text = a + answer + z;
      expect(spokenOf(text)).toBe(answer);
      for (let end = 0; end <= text.length; end++) {
        const soFar = settled(text.slice(0, end));
        expect(soFar).toBe(answer.slice(0, soFar.length));
      }
    }),
    { seed: 15, numRuns: 600 },
  );
});

test("whatever a fenced block holds stays in it", async () => {
  const lines = fc.array(fc.oneof(fc.constantFrom(...WRAPPED, ...WHOLE, ...SILENT), fc.string()));
  await fc.assert(
    fc.property(fc.constantFrom(...WRAPPED), lines, (wrapped, inside) => {
      const answer = `${"`".repeat(12)}\n${inside.join("\n")}\n${"`".repeat(12)}\nAfter.`;
      expect(spokenOf(wrapped + answer)).toBe(answer);
    }),
    { seed: 15, numRuns: 300 },
  );
});

// In quadratic time, each of these would outlast the test.
test.each(["A.\n<think>\n", "`", "` ", " ", "\n", "<", "A. NO_REPLY\n", "> ", "1", "A.<think>a</think>", "~"])(
  "a megabyte of %j is read",
  (unit) => expect(spokenOf(`Start.\n${unit.repeat(1e6 / unit.length)}<b>End.`)).toMatch(/^Start\./),
);
