import { setTimeout as sleep } from "node:timers/promises";
import type { ModelRequest, Reply, Script } from "../e2e/support/index.ts";
import { bash, type Call, LABEL, manualReply } from "./manual.ts";

/** The messages that the seeded history is made of. Typing one plays it again. */
export const PROMPTS = {
  notes: "Write up the release checklist.",
  disk: "How much disk space is left?",
  outage: "Summarize last night's error logs.",
  crawl: "Read every page of the documentation.",
  delegate: "Find out whether the release is ready.",
  review: "Review the changes for the release.",
  tests: "Check the test results.",
  licences: "Check the licences of the dependencies.",
  deploy: "Deploy the release to staging.",
  nightly: "Report on outdated dependencies.",
  audit: "Run a security audit of the monorepo.",
  history: "Scan the whole git history for secrets.",
  advisories: "Match the lock file against advisories.",
  endpoints: "List the endpoints that need no sign-in.",
  refund: "A customer asks: can I return an order from three weeks ago?",
  status: "Ask the status page whether all is up, and then try a host that is not allowed.",
  window: "Book a maintenance window for the database.",
  report: "Count the failures in results.csv, and write a report.",
  alert: "Look into this alert:",
};

/** The week's routine work. */
export const CHORES = [
  { agentId: "main", session: "support", prompt: "Draft a reply to the newest support ticket." },
  { agentId: "research", session: "papers", prompt: "Summarize this week's papers on retrieval." },
  { agentId: "deployer", session: "health", prompt: "Is the canary healthy?" },
  { agentId: "main", session: "triage", prompt: "Triage the new bug reports." },
  { agentId: "main", session: "changelog", prompt: "Update the changelog from merged changes." },
];

export interface Story {
  /** The nightly report's provider is down. */
  outage: boolean;
}

const CHECKLIST = "# Release checklist\n\n1. Run the tests\n2. Review the changes\n3. Deploy to staging\n";
const REPORT = `# Test report\n\n${LABEL} One of three tests failed: checkout.\n`;
const STATUS_COMMAND = `echo "All that I have of the token is $STATUS_TOKEN"
curl -sS -H "Authorization: Bearer $STATUS_TOKEN" "$STATUS_PAGE"
curl -sS "$CLOSED_PAGE"`;
const WINDOW = {
  id: "window",
  header: "Window",
  question: "When may the database be down?",
  options: [{ label: "Tonight" }, { label: "On Sunday" }],
};
const SLOW_COMMAND = 'for step in 1 2 3 4 5; do echo "step $step of 5"; sleep 1; done';

const spawn = (label: string, message: string): Call => ({
  name: "sessions_spawn",
  args: { agentId: "research", label, message },
});

const glob = (pattern: string): Call => ({ name: "glob", args: { pattern } });

/** Each scene makes its calls, then gives its answer. A request counts as 6,000 tokens unless the scene says more. */
const SCENES: [prompt: string, calls: Call[], answer: string, tokens?: number][] = [
  ...CHORES.map(({ prompt }): [string, Call[], string] => [prompt, [], "In this story, that is done."]),
  [PROMPTS.nightly, [glob("**/package.json")], "In this story, no dependency is out of date.", 14_000],
  [
    PROMPTS.audit,
    [spawn("History", PROMPTS.history), spawn("Advisories", PROMPTS.advisories), spawn("Endpoints", PROMPTS.endpoints)],
    "I split the audit among three sub-agents.",
  ],
  [PROMPTS.history, [glob(".git/**")], "In this story, no commit holds a secret.", 420_000],
  [PROMPTS.advisories, [glob("**/*lock*")], "In this story, no advisory applies.", 60_000],
  [PROMPTS.endpoints, [], "In this story, only the health checks are open.", 45_000],
  [
    PROMPTS.notes,
    [
      { name: "write", args: { path: "checklist.md", content: CHECKLIST } },
      { name: "read", args: { path: "checklist.md" } },
    ],
    "I wrote `checklist.md`, with three steps: test, review and deploy.",
  ],
  [PROMPTS.disk, [bash("df -h .")], "The `Avail` column above shows the space left for my workspace."],
  [PROMPTS.delegate, [spawn("Review", PROMPTS.review)], "I asked a sub-agent to review the release."],
  [
    PROMPTS.review,
    [spawn("Tests", PROMPTS.tests), spawn("Licences", PROMPTS.licences)],
    "I split the review between two sub-agents.",
  ],
  [PROMPTS.tests, [], "In this story, the tests pass."],
  [PROMPTS.licences, [], "In this story, every licence is compatible."],
  [PROMPTS.deploy, [bash('echo "pretending to deploy to staging"')], "That was only an `echo`: nothing was deployed."],
  [
    PROMPTS.status,
    [bash(STATUS_COMMAND)],
    "The status page got the real token, which I never saw. The other host is blocked.",
  ],
  [PROMPTS.window, [{ name: "ask_user", args: { questions: [WINDOW] } }], "In this story, the window is booked."],
  [PROMPTS.alert, [], "In this story, the alert has cleared."],
];

export function demoScript(story: Story): Script {
  return async (request) => {
    const reply = replyTo(request, story);
    // A larger request takes longer, so that a timeline has a shape.
    await sleep(Math.sqrt(reply.usage?.input ?? 0));
    return reply;
  };
}

/** It knows the shop's rule only if a prompt file has it, which is what a draft can mend. */
function refundAnswer(system: string): string {
  const days = /(?:refund|return).*?(\d+ days)/i.exec(system)?.[1];
  return days ? `Yes: orders can be returned for ${days}.` : "No. We never take anything back.";
}

/** It fails only a reply that repeats one that was marked bad. */
function verdictOn(asked: string): string {
  const { rubric, reply } = JSON.parse(asked) as { rubric: string; reply: string };
  const pass = !(rubric.includes("marked bad") && rubric.includes(reply));
  return JSON.stringify({
    reason: `Scripted demo verdict: it ${pass ? "repeats no" : "repeats the"} bad reply.`,
    pass,
  });
}

/** No command here takes anything from what the user typed. */
function replyTo(request: ModelRequest, { outage }: Story): Reply {
  const { system, lastUser, lastToolResult, tools } = request;
  const brief = { input: 2000, output: 40 };
  if (system.startsWith("You judge")) return { text: verdictOn(lastUser), usage: brief };
  if (lastUser.includes(PROMPTS.refund)) return { text: `${LABEL} ${refundAnswer(system)}`, usage: brief };
  if (lastUser.includes("<session-result-")) return { text: `${LABEL} A sub-agent's result has arrived.` };
  if (lastUser.includes(PROMPTS.outage)) return { status: 400, text: "a scripted failure, to show a failed task" };
  if (outage && lastUser.includes(PROMPTS.nightly) && lastToolResult !== undefined)
    return { status: 402, text: "a scripted failure: the account has no credit" };
  if (lastUser.includes(PROMPTS.crawl)) return { text: `${LABEL} This one runs until it is cancelled.`, hang: true };
  if (lastUser.includes(PROMPTS.report))
    return lastToolResult === undefined
      ? { calls: [{ name: "write", args: { path: "outputs/report.md", content: REPORT } }] }
      : { text: JSON.stringify({ failures: ["checkout"] }) };
  const known = manualReply(request);
  if (known) return known;

  const scene = SCENES.find(([prompt]) => lastUser.includes(prompt));
  if (scene) {
    const calls = scene[1].filter(({ name }) => tools.includes(name));
    const input = scene[3] ?? 6000;
    const usage = { input, output: input / 50 };
    return lastToolResult === undefined && calls.length > 0
      ? { calls, usage }
      : { text: `${LABEL} ${scene[2]}`, usage };
  }

  if (lastToolResult === undefined) {
    return {
      thinking: "I am a script, so I do the same for every message: run a slow command, to show its output streaming.",
      text: `${LABEL} Here is a command that prints a line each second.`,
      calls: [bash(SLOW_COMMAND)],
      chunkDelayMs: 40,
    };
  }
  return {
    text:
      `${LABEL} No model read your message, but the gateway, the tool call and the task are real.\n\n` +
      "To talk to a model, set `ANTHROPIC_API_KEY`, `OPENAI_API_KEY` or `GEMINI_API_KEY` and run `npm start`.",
    chunkDelayMs: 40,
  };
}
