// What chats are told of an approval: its approvers the request, and its asker that the work waits.
import { type Approval, describeRequest, isFinal, kindOfSubject, SUBJECT_KINDS } from "@muster/protocol";
import { approvalRules } from "../../access/approvers.ts";
import { findAccount } from "../../channels/registry.ts";
import { conversationAt } from "../../conversations/addresses.ts";
import type { App } from "../../kernel/context.ts";
import { q } from "../../kernel/sql.ts";
import type { Tx } from "../../kernel/transaction.ts";
import { postPieces, postText } from "../../runs/outbox.ts";
import { lockedSession } from "../../sessions/journal.ts";
import { rootOf, type TaskRow } from "../../tasks/records.ts";

/** Nobody reads more on a phone with the care that a command needs. */
const MAX_CHARS = 4000;

/** What an approver types. The end of an id is its random part. */
export function codeOf({ id }: Pick<Approval, "id">): string {
  return id.slice(-8);
}

/** Marks the outbox's message that has the request whole, or the one that only says that it waits. */
export function aboutOf(id: string, whole: boolean): string {
  return whole ? id : `${id} in part`;
}

/** `approvers` are principal ids. Those that are chat senders are written to. */
export async function tellOfRequest(
  app: App,
  tx: Tx,
  task: TaskRow,
  approval: Approval,
  approvers: string[],
): Promise<void> {
  const { id, agentId, taskId } = approval;
  const senders = approvers.flatMap((each) => {
    const [kind, channel = "", account = "", ...rest] = each.split(":");
    return kind === "sender" ? [{ kind: "direct", channel, account, id: rest.join(":") } as const] : [];
  });
  const rooms = approvalRules(app, agentId).rooms.map((room) => ({ kind: "group", ...room }) as const);
  const { conversationId: askersChat } = await rootOf(tx, task);
  const mayBeShown = approvers.length > 0 && !lockedSession(tx, task.sessionKey).incognito;
  const told: string[] = [];
  for (const address of mayBeShown ? [...senders, ...rooms] : []) {
    const account = findAccount(app.config.current.channels, address);
    if (!account) continue;
    const conversationId = await conversationAt(tx, agentId, address);
    const { text, whole } = describeForChat(app, approval, Math.min(account.textLimit ?? MAX_CHARS, MAX_CHARS));
    const allow = whole ? [{ label: "Allow once", command: `/approve ${id}` }] : [];
    const buttons = [...allow, { label: "Deny", command: `/deny ${id}` }];
    postPieces(tx, { conversationId, taskId, isReply: false, about: aboutOf(id, whole), buttons }, [text]);
    told.push(conversationId);
  }
  if (!askersChat || told.includes(askersChat)) return;
  const text = `This waits for approval of a ${SUBJECT_KINDS[kindOfSubject(approval.subject)].noun}.`;
  await postText(app, tx, { conversationId: askersChat, taskId, isReply: false }, text);
}

/** Exact, in ASCII, and with nothing that could end a block of code. */
function escaped(value: unknown): string {
  return JSON.stringify(value).replace(/[^ -~]|`/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** All that a model or a sender wrote is inside a block of code, where no service reads markup or mentions. */
export function describeForChat(app: App, approval: Approval, limit: number): { text: string; whole: boolean } {
  const { agentId, askerName, subject } = approval;
  const { command, env, workdir, file } = subject;
  const code = codeOf(approval);
  const block = (text: string): string => `\`\`\`\n${text}\n\`\`\``;
  const facts = [`${agentId} asks to ${describeRequest(approval)}`, `for ${askerName ?? "a chat sender"}`].map((line) =>
    line.replace(/[`\p{C}]/gu, ""),
  );
  // A service trims the space around a block, and a reader cannot see it.
  const isPlain = /^[ -~\n]+$/.test(command) && !command.includes("```") && !/^\s|[ \\]\s$| $/.test(command);
  const details = [
    ...(file === undefined ? [] : [`file ${escaped(file)}`]),
    ...(workdir ? [`in ${escaped(workdir)}`] : []),
    ...(Object.keys(env).length > 0 ? [`with ${escaped(env)}`] : []),
  ];
  const text = [
    `Approval ${code}`,
    block([...facts, ...details].join("\n")),
    ...(isPlain ? [block(command)] : ["As a JSON string, since it has unusual characters:", block(escaped(command))]),
    `Reply /approve ${code}, or /deny ${code} and a reason.`,
  ].join("\n");
  const fault =
    text.length > limit
      ? "It is too long for this chat"
      : [command, ...Object.entries(env).map((pair) => pair.join("=")), text].some(
          (each) => app.redactor.text(each) !== each,
        ) && "It may hold a credential";
  if (!fault) return { text, whole: true };
  const reason = `${fault}, so it can be allowed only on the dashboard.`;
  const named = `Approval ${code}\n${block(app.redactor.text(facts.join("\n")))}\n${reason}`;
  return { text: named.length > limit ? `Approval ${code}. ${reason}` : named, whole: false };
}

/** The chats that were asked, and the asker's. Of an expiry, a notice tells the latter while their task runs. */
export async function tellOfVerdict(app: App, tx: Tx, task: TaskRow, approval: Approval): Promise<void> {
  const { id, taskId, status, decidedBy, reason } = approval;
  const [{ conversationId: askersChat, status: rootStatus }, asked] = await Promise.all([
    rootOf(tx, task),
    tx.query(
      q
        .selectFrom("outbox")
        .select("conversationId")
        .where("taskId", "=", taskId)
        .where("about", "in", [aboutOf(id, true), aboutOf(id, false)])
        .orderBy("position"),
    ),
  ]);
  const askerKnows = status === "expired" && !isFinal(rootStatus);
  const verdict = status === "expired" ? "has expired" : `was ${status} by ${decidedBy}${reason ? `: ${reason}` : ""}`;
  const post = (conversationId: string, what: string): Promise<unknown> =>
    postText(app, tx, { conversationId, taskId, isReply: false }, `${what} ${verdict.replace(/\.$/, "")}.`);
  const chats = asked.map(({ conversationId }) => conversationId);
  for (const chat of chats) if (!(askerKnows && chat === askersChat)) await post(chat, `Approval ${codeOf(approval)}`);
  if (askersChat && !askerKnows && !chats.includes(askersChat)) await post(askersChat, "The request");
}
