// All that is a person's, as records for JSON Lines. It holds a page at a time, however much there is.
import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { hostSandbox } from "@muster/sandbox";
import { authorizeSelf } from "../access/authorize-self.ts";
import { toApiKey } from "../access/key-records.ts";
import { recordAudit } from "../audit/record.ts";
import { ENTRIES, toEntry } from "../audit/view.ts";
import { readChunks } from "../files/store.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { everyPage, toPage, withinPageBytes } from "../kernel/paging.ts";
import { anyOf, q, type Select } from "../kernel/sql.ts";
import { requirePerson } from "../people/records.ts";
import { everyEvent } from "../sessions/history.ts";
import { TASKS, toTask } from "../tasks/records.ts";
import { guestFolderOf } from "../tools/guest-folder.ts";
import { readEntry } from "../tools/memory/entry.ts";
import { workspacesOf } from "./folder-removals.ts";
import { entriesBy } from "./shared-memory.ts";
import {
  askedBy,
  doneByOrFor,
  importedOf,
  importedSeqs,
  readSubject,
  type Subject,
  withTasks,
  isTheirAutomation,
} from "./subject.ts";

const PER_PAGE = 200;

type Records = AsyncGenerator<object[]>;

/** An admin's export leaves out incognito sessions, which are for their maker alone. */
export async function exportPerson(ctx: Ctx, { id }: { id: string }): Promise<AsyncIterable<object[]>> {
  authorizeSelf(ctx, id);
  const { app } = ctx;
  const orm = await app.db.orm();
  const person = await requirePerson(orm, id);
  const subject = await readSubject(app.db, id);
  const withIncognito = ctx.actor.grant.person?.id === id;
  await recordAudit(ctx, { action: "person.export", target: id });

  async function* records(): Records {
    yield [{ record: "person", ...person }];
    const keys = await orm.apiKey.findMany({ where: { personId: id, id: { not: id } } });
    yield keys.map((key) => ({ record: "key", ...toApiKey(key) }));
    const automations = await app.db.query(
      q
        .selectFrom("automations")
        .select(["id", "name", "agentId", "message", "schedule", "sessionKey", "paused"])
        .where(isTheirAutomation(subject)),
    );
    yield automations.map((automation) => ({ record: "automation", ...automation }));
    const feedback = q.selectFrom("feedback").select(["taskId", "rating", "note", "at"]);
    const given = await app.db.query(feedback.where("giver", "=", anyOf(subject.principals)));
    yield given.map((each) => ({ record: "feedback", ...each }));
    yield* sessionsOf(app, subject, withIncognito);
    yield* storedFilesOf(app, subject);
    for (const agent of await workspacesOf(app)) {
      for (const holder of subject.principals) yield* filesIn(guestFolderOf(agent, holder), { agentId: agent.id });
      for await (const { path, lines } of entriesBy(app, agent, subject.principals))
        yield lines.map((line) => ({ record: "memory", agentId: agent.id, path, ...readEntry(line) }));
    }
    const audit = ENTRIES.where(doneByOrFor(subject)).orderBy("a.id");
    const from = (after: number): typeof audit => audit.where("a.id", ">", after);
    for await (const rows of inPages(app, from, "id", "arguments"))
      yield rows.map((row) => ({ record: "audit", ...toEntry(app.redactor, row) }));
    // A file that lacks this line was cut short.
    yield [{ record: "end" }];
  }
  return records();
}

function inPages<Row extends Record<Key, number>, Key extends string>(
  app: App,
  from: (after: number) => Select<Row>,
  key: Key,
  ...large: (keyof Row & string)[]
): AsyncGenerator<Row[]> {
  return everyPage(async (cursor) => {
    const rows = await app.db.query(withinPageBytes(from(Number(cursor ?? 0)).limit(PER_PAGE + 1), ...large));
    return toPage(
      rows,
      PER_PAGE,
      (row) => row,
      (row) => row[key],
    );
  });
}

/** Of each session, only their own turns. */
async function* sessionsOf(app: App, subject: Subject, withIncognito: boolean): Records {
  const worked = q.selectFrom("tasks as t").select("t.sessionKey").where(askedBy(subject));
  const sessions = await app.db.query(
    q
      .selectFrom("sessions")
      .select(["key as sessionKey", "agentId", "kind", "label", "starter", "incognito", "createdAt"])
      .where((s) =>
        s("starter", "=", anyOf(subject.principals))
          .or("key", "in", worked)
          .or("key", "in", importedOf(subject).select("sessionKey")),
      )
      // The words in a replay are those of the task that it replays.
      .where("copyOf", "is", null)
      .orderBy("createdAt"),
  );
  for (const { label, starter, ...session } of sessions) {
    const { sessionKey, agentId, kind } = session;
    const isOwn = subject.principals.includes(starter ?? "");
    const isLeftOut = session.incognito && !withIncognito;
    yield [{ record: "session", ...session, ...(isLeftOut ? { leftOut: true } : isOwn && { label }) }];
    if (isLeftOut) continue;
    const ids = new Set<string | null>();
    const tasks = TASKS.select("t.input").where("t.sessionKey", "=", sessionKey).where(askedBy(subject));
    const from = (after: number): typeof tasks => tasks.where("t.position", ">", after).orderBy("t.position");
    for await (const rows of inPages(app, from, "position", "result", "input")) {
      for (const { id } of rows) ids.add(id);
      yield rows.map((row) => ({ record: "task", ...toTask(row), message: row.input?.message }));
    }
    let before: string | null = null;
    const imported = await importedSeqs(app.db, subject, sessionKey);
    for await (const page of ids.size + imported.size > 0 ? everyEvent(app.db, sessionKey, 0) : []) {
      const events: typeof page = withTasks(page, before);
      before = events.at(-1)?.taskId ?? null;
      // A summary stands for everyone's words, and a task's events repeat its record.
      const theirs = events.filter(
        ({ taskId, type, seq }) => imported.has(seq) || (ids.has(taskId) && type !== "compaction" && type !== "task"),
      );
      yield theirs.map((event) => ({ record: "event", sessionKey, ...event }));
    }
    const agent = app.config.current.agents.get(agentId);
    if (agent && (isOwn || kind === "direct")) yield* filesIn(guestFolderOf(agent, sessionKey), { sessionKey });
  }
}

async function* storedFilesOf(app: App, { principals }: Subject): Records {
  const files = await app.db.query(
    q
      .selectFrom("files")
      .select(["id as fileId", "name", "bytes"])
      .where("owner", "=", anyOf(principals))
      .where("bytes", "is not", null)
      .$narrowType<{ bytes: number }>(),
  );
  for (const file of files) yield* withContent({ record: "file", ...file }, readChunks(app, file));
}

/** They are read as a file tool reads, so that no link leads out of the folder. */
async function* filesIn(folder: string, place: object): Records {
  const { signal } = new AbortController();
  for await (const entry of walk(folder)) {
    const path = relative(folder, entry);
    yield* withContent(
      { record: "file", ...place, path },
      hostSandbox({ workspace: folder }).read(`./${path}`, signal),
    );
  }
}

async function* walk(folder: string): AsyncGenerator<string> {
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(ifMissing)) {
    if (entry.isDirectory()) yield* walk(join(folder, entry.name));
    else if (entry.isFile()) yield join(folder, entry.name);
  }
}

function ifMissing(error: NodeJS.ErrnoException): [] {
  if (error.code === "ENOENT") return [];
  throw error;
}

async function* withContent(file: object, chunks: AsyncIterable<Buffer>): Records {
  yield [file];
  for await (const chunk of chunks) yield [{ record: "bytes", base64: chunk.toString("base64") }];
}
