// The scripted model's replies to the messages of the tutorial and the guides, so that both can be followed with no API key.
import type { ModelRequest, Reply } from "../e2e/support/index.ts";

export const LABEL = "**Scripted demo reply.**";

export type Call = NonNullable<Reply["calls"]>[number];
export const bash = (command: string, more = {}): Call => ({ name: "bash", args: { command, ...more } });
const read = (path: string): Call => ({ name: "read", args: { path } });

const HAIKU = "Rows sleep in their pages\nthe log remembers each write\nnothing here is lost\n";
const REVIEW = `mkdir -p outputs && { echo "${LABEL} These files changed:"; git diff --stat origin/main; } | tee outputs/review.md`;

export const MANUAL_PROMPTS = {
  remember: "Remember that we release on Thursdays.",
  tests: "Did the tests in tests.log pass?",
};

const said = (text: string): string => `${LABEL} ${text}`;
const printed = (output: string): string => said(`The command printed:\n\n\`\`\`\n${output.trim()}\n\`\`\``);

/** A scene makes its call, if it has one, and answers from what that gave. */
const SCENES: [prompt: string, call: Call | null, answer: (result: string, system: string) => string][] = [
  ["Say hello.", null, () => said("Hello.")],
  [
    "Write a haiku about Postgres",
    { name: "write", args: { path: "haiku.txt", content: HAIKU } },
    () => said("I wrote it to `haiku.txt`."),
  ],
  ["Run ls -a ~", bash("ls -a ~"), printed],
  ["Run uname on the host", bash("uname", { elevated: true }), printed],
  [
    MANUAL_PROMPTS.remember,
    { name: "memory_save", args: { text: "We release on Thursdays." } },
    () => said("I have noted that."),
  ],
  [
    "On which day do we release?",
    null,
    (_, system) => said(/We release on \w+\./.exec(system)?.[0] ?? "Nobody has told me."),
  ],
  [MANUAL_PROMPTS.tests, read("tests.log"), (log) => JSON.stringify({ passed: /\b0 failed/.test(log) })],
  ["Review how this differs", bash(REVIEW), (report) => JSON.stringify({ approve: /\d files? changed/.test(report) })],
  [
    "Why was order 1042 refunded?",
    { name: "find_order", args: { number: 1042 } },
    (order) => JSON.stringify({ reason: /"note": ?"(.*?)"/.exec(order)?.[1] ?? "unknown" }),
  ],
  ["Where is order 1042?", read("orders.txt"), said],
  ["Summarize last night's alerts.", null, () => said("In this story, the night was quiet.")],
];

export function manualReply({ system, lastUser, lastToolResult }: ModelRequest): Reply | undefined {
  const scene = SCENES.find(([prompt]) => lastUser.includes(prompt));
  if (!scene) return undefined;
  const [, call, answer] = scene;
  return call && lastToolResult === undefined ? { calls: [call] } : { text: answer(lastToolResult ?? "", system) };
}
