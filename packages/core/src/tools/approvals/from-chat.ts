// `/approve` and `/deny`, typed or sent by a button.
import { MusterError } from "@muster/protocol";
import type { Decider } from "../../access/approvers.ts";
import { recordAnonymous } from "../../audit/record.ts";
import { shouldAudit } from "../../access/throttle.ts";
import type { ChannelAccount } from "../../kernel/config.ts";
import { type App, asSystem } from "../../kernel/context.ts";
import { aliased, q, sql } from "../../kernel/sql.ts";
import { applyDecision, describeDecided } from "./decide.ts";
import { findApprovals } from "./list.ts";
import { aboutOf, codeOf } from "./tell-chats.ts";
import { whyNot } from "./who-decides.ts";

const a = aliased<"approvals", "a">();
/** OpenClaw's `/approve <id> <decision>`. */
const DECISIONS = new Map<string, "allow-once" | "deny">([
  ["", "allow-once"],
  ["allow-once", "allow-once"],
  ["deny", "deny"],
]);

export interface ChatDecision {
  command: "approve" | "deny";
  /** Empty if none was given. */
  code: string;
  rest: string;
}

/** Other text that starts so, such as "/approve the budget", is for the model. */
export function parseDecision(text: string): ChatDecision | null {
  const [, word, code = "", rest = ""] =
    /^\/(approve|deny)(?:@\w+)?(?:\s+([\da-f]{8}|[\da-f-]{36})[,.:]?(?:\s([^]*))?)?$/i.exec(text.trim()) ?? [];
  if (!word) return null;
  return { command: word.toLowerCase() === "deny" ? "deny" : "approve", code: code.toLowerCase(), rest: rest.trim() };
}

/** Returns why nothing was decided. A decision is told to the chats through the outbox. */
export async function decideFromChat(
  app: App,
  account: ChannelAccount,
  decider: Decider,
  { command, code, rest }: ChatDecision,
): Promise<string | null> {
  // Without a code, a message that comes late or twice would decide a request that its sender never read.
  if (!code) return listWaiting(app, decider, command);
  const named = code.length === 8 ? a(sql<string>`right(${a.ref("a.id")}, 8)`, "=", code) : a("a.id", "=", code);
  const [found, twin] = (await findApprovals(app, decider, named, { limit: 2 })).items;
  try {
    if (!found) throw new MusterError("forbidden", "You are not an approver of such a request.");
    if (twin) return "Two requests have this code. Use the buttons or the dashboard.";
    const { id, taskId, status } = found.approval;
    if (status !== "pending") return describeDecided(found.approval);
    const decision = command === "deny" ? "deny" : DECISIONS.get(rest.toLowerCase());
    if (!decision) return `A chat allows a request once. Write only: /approve ${code}`;
    const refusal = whyNot(app, decider, found, decision === "deny" ? "deny" : "allow");
    if (refusal) throw refusal;
    if (decision !== "deny" && !(await wasShownWhole(app, account, id, taskId)))
      return "This request was not shown whole in this chat, so it can be allowed only on the dashboard.";
    await applyDecision(asSystem(app), decider, found, {
      decision,
      reason: (command === "deny" && rest.slice(0, 1000).toWellFormed()) || undefined,
    });
    return null;
  } catch (error) {
    if (!(error instanceof MusterError) || !["forbidden", "conflict"].includes(error.type)) throw error;
    const { principal } = decider;
    if (error.type === "forbidden" && shouldAudit(app, principal.id.slice(0, 255)))
      await recordAnonymous(app, principal, {
        action: "access.refused",
        target: code,
        outcome: "denied",
        reason: error.message,
      });
    return error.message;
  }
}

async function listWaiting(app: App, decider: Decider, command: string): Promise<string> {
  const { items } = await findApprovals(app, decider, a("a.status", "=", "pending"), { limit: 5 });
  const commands = items.map(({ approval }) => `/${command} ${codeOf(approval)}`);
  return commands.length > 0
    ? `Name the request by its code: ${commands.join(", ")}`
    : "Nothing waits for your approval.";
}

async function wasShownWhole(
  app: App,
  { channel, account }: ChannelAccount,
  id: string,
  taskId: string,
): Promise<boolean> {
  const shown = await app.db.query(
    q
      .selectFrom("outbox as o")
      .innerJoin("conversations as c", "c.id", "o.conversationId")
      .select("o.id")
      .where((eb) =>
        eb.and({ "o.taskId": taskId, "o.about": aboutOf(id, true), "c.channel": channel, "c.account": account }),
      ),
  );
  return shown.length > 0;
}
