import { type Agent, fullPage, type SessionStatus, type Task } from "@muster/client";
import { shellWord } from "@muster/protocol";
import type { Api } from "../connect.ts";
import { failed, type Finding, passed, warned } from "./finding.ts";

const LATEST_SESSIONS = 10;
const LATEST_TASKS = 50;
const SLOW_SECONDS = 60;
const FULL_SHARE = 0.7;
const LARGE_TOKENS = 100_000;

/** How the agent's latest sessions and runs have fared. */
export async function checkWork(api: Api, { id: agentId }: Agent): Promise<Finding[]> {
  const [sessions, tasks] = await Promise.all([
    api.sessions.list.query({ agentId, limit: LATEST_SESSIONS }),
    fullPage(api.tasks.list, { agentId, limit: LATEST_TASKS }),
  ]);
  const statuses = await Promise.all(sessions.items.map(({ sessionKey }) => api.sessions.status.query({ sessionKey })));
  const runs = tasks.items.filter(({ kind }) => kind !== "tool");
  return [...checkSessions(statuses, tasks.items), ...checkContexts(statuses), ...checkRuns(runs)];
}

function checkSessions(statuses: SessionStatus[], tasks: Task[]): Finding[] {
  const problems = statuses
    .filter(({ state }) => state === "stalled")
    .map(({ session: { sessionKey } }) =>
      failed(
        "sessions",
        `${sessionKey} has stalled.`,
        `Find its task with \`muster tasks list --status running --session ${shellWord(sessionKey)}\`, and cancel it.`,
      ),
    );
  const waiting = tasks.filter(({ waitingOn }) => waitingOn === "approval").length;
  if (waiting > 0)
    problems.push(
      warned("sessions", `Tasks that wait for approval: ${waiting}.`, "Decide them: muster approvals list"),
    );
  const outage = tasks.find(({ waitReason }) => waitReason);
  if (outage)
    problems.push(
      warned(
        "sessions",
        `Tasks wait for the model: ${outage.waitReason}`,
        "They go on when it is back. To not wait, give the agent a fallback model.",
      ),
    );
  return problems.length > 0 ? problems : [passed("sessions", "None of the latest has stalled or waits for approval.")];
}

function checkContexts(statuses: SessionStatus[]): Finding[] {
  const large = statuses
    .filter(
      ({ context }) => context.usedTokens > Math.min(LARGE_TOKENS, FULL_SHARE * (context.windowTokens ?? Infinity)),
    )
    .map(({ session: { sessionKey }, context }) =>
      warned(
        "context",
        `${sessionKey} sends ${context.usedTokens} tokens with each request, which is slow and costly.`,
        `Send it /compact, run \`muster sessions reset ${shellWord(sessionKey)}\`, or lower the model's contextWindow.`,
      ),
    );
  const largest = Math.max(0, ...statuses.map(({ context }) => context.usedTokens));
  return large.length > 0 ? large : [passed("context", `The largest of the latest is ${largest} tokens.`)];
}

function checkRuns(runs: Task[]): Finding[] {
  const findings: Finding[] = [];
  const last = runs.find(({ finishedAt, status }) => finishedAt && status !== "cancelled");
  if (last && last.status !== "succeeded") {
    findings.push(
      warned(
        "runs",
        `The last run ended as ${last.status}: ${last.error}`,
        `See \`muster logs --agent ${last.agentId}\`, then: muster tasks retry ${last.id}`,
      ),
    );
  }
  const seconds = runs
    .flatMap(({ status, startedAt, finishedAt }) =>
      status === "succeeded" && startedAt && finishedAt ? (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000 : [],
    )
    .toSorted((a, b) => a - b);
  const median = seconds[seconds.length >> 1];
  if (median === undefined) return findings;
  const message = `Its latest runs took a median of ${median.toFixed(1)} s.`;
  const fix = "Use a faster model, a shorter context or fewer tools. To time the model alone: muster doctor --probe";
  return [...findings, median > SLOW_SECONDS ? warned("speed", message, fix) : passed("speed", message)];
}
