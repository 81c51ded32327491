import { fullHistory, type History, type Message } from "@muster/client";
import type { Sharing } from "@muster/protocol";
import { Command } from "commander";
import { answers, helpText, listOf, paged, type Paging, wholeNumber } from "../command.ts";
import { confirm } from "../confirm.ts";
import { findGrantee, findSessionKey } from "../find.ts";
import { safeJson } from "../safe-text.ts";
import { dollars, printFields, printTable, time } from "../table.ts";
import { note, print } from "../terminal.ts";

export function sessionsCommand(): Command {
  const sessions = new Command("sessions").description(
    helpText(
      "sessions and their transcripts",
      "A `<key>` is a whole session key, or a name within the default agent, as `muster agent --session` takes.",
    ),
  );
  answers(
    paged(listOf(sessions, "pinned first, then the most recently active"))
      .option("--agent <id>", "only this agent's")
      .option("--active <minutes>", "only those active this lately", wholeNumber)
      .option("--search <text>", "part of a key or title")
      .option("--archived", "the archived ones"),
    (api, { agent, active, ...rest }: Paging & { agent?: string; active?: number }) =>
      api.sessions.list.query({ agentId: agent, activeMinutes: active, ...rest }),
    (page) =>
      printTable(page, {
        session: (session) => session.sessionKey,
        state: (session) => session.state,
        active: (session) => time(session.lastActive),
        cost: (session) => dollars(session),
        title: (session) => session.title,
      }),
  );
  answers(
    sessions.command("status <key>").description("a session's state, model and context use"),
    async (api, key: string) => api.sessions.status.query({ sessionKey: await findSessionKey(api, key) }),
    ({ session, state, model, runningModel, queued, context, tasks }) =>
      printFields({
        session: session.sessionKey,
        title: session.title,
        state: session.resetPending ? `${state}, to be reset when the run ends` : state,
        model: runningModel && runningModel !== model ? `${runningModel} now, ${model} next` : model,
        queued,
        context: `${context.usedTokens} of ${context.windowTokens ?? "?"} tokens`,
        cost: dollars(session),
        "latest task": tasks[0] && `${tasks[0].id} (${tasks[0].status})`,
      }),
  );
  answers(
    paged(sessions.command("history <key>").description("the latest messages")),
    async (api, key: string, paging: Paging) =>
      fullHistory(api.sessions.history, { sessionKey: await findSessionKey(api, key), ...paging }),
    printHistory,
  );
  answers(
    sessions
      .command("search <words...>")
      .description("search the transcripts")
      .option("--limit <n>", "how many", wholeNumber)
      .option("--cursor <cursor>", "go on from an earlier page"),
    (api, words: string[], paging: Paging) => api.sessions.search.query({ query: words.join(" "), ...paging }),
    ({ results, nextCursor }) =>
      printTable(
        { items: results, nextCursor },
        { session: (hit) => hit.sessionKey, role: (hit) => hit.role, text: (hit) => hit.snippet },
      ),
  );
  answers(
    sessions.command("reset <key>").description("start the model's context afresh"),
    async (api, key: string) => api.sessions.reset.mutate({ sessionKey: await findSessionKey(api, key) }),
    ({ sessionKey }) => print(`The next run in ${sessionKey} starts afresh.`),
  );
  answers(
    sessions
      .command("delete <key>")
      .description("delete a session and those beneath it, with their tasks and files")
      .option("-y, --yes", "do not ask"),
    async (api, key: string, { yes }: { yes?: boolean }) => {
      const sessionKey = await findSessionKey(api, key);
      if (!yes) await confirm(`Delete ${sessionKey}, for good?`, "Nothing was deleted.");
      return api.sessions.delete.mutate({ sessionKey });
    },
    ({ deleted }) => print(`Deleted ${deleted === 1 ? "1 session" : `${deleted} sessions`}.`),
  );
  answers(
    sessions
      .command("share <key> [who]")
      .description("share a session with a person or a team, by name, email or id; with nobody named, list its shares")
      .option("--write", "let them write in it too"),
    async (api, key: string, who: string | undefined, { write }: { write?: boolean }) => {
      const sessionKey = await findSessionKey(api, key);
      return who
        ? api.sessions.share.mutate({ sessionKey, with: await findGrantee(api, who), level: write ? "write" : "read" })
        : api.sessions.sharing.query({ sessionKey });
    },
    printShares,
  );
  answers(
    sessions.command("unshare <key> <who>").description("take a share back"),
    async (api, key: string, who: string) =>
      api.sessions.share.mutate({
        sessionKey: await findSessionKey(api, key),
        with: await findGrantee(api, who),
        level: null,
      }),
    printShares,
  );
  return sessions;
}

function printShares({ items }: Sharing): void {
  if (items.length === 0) print("It is shared with nobody.");
  else printTable({ items }, { name: (share) => share.name, may: (share) => share.level, id: (share) => share.with });
}

function describe(block: Message["content"][number]): string[] {
  if (block.type === "thinking") return [];
  if (block.type === "toolCall") return [`[${block.name}] ${safeJson(block.arguments)}`];
  return [block.type === "text" ? block.text.trimEnd() : `[${block.mimeType}]`];
}

function printHistory({ items, nextCursor }: History): void {
  for (const item of items) {
    const why = item.role === "assistant" && item.error ? [`[${item.error}]`] : [];
    const lines = [...item.content.flatMap(describe), ...why].flatMap((text) => text.split(/\r\n?|\n/));
    const author = item.role === "user" && item.author ? ` (${item.author.name})` : "";
    print([`${time(item.at)} ${item.role}${author}`, ...lines].join("\n  "));
  }
  if (nextCursor) note(`There are earlier ones. Add: --cursor ${nextCursor}`);
}
