import { type AuditEntry, fullPage, type Page, type Task } from "@muster/client";
import type { Api } from "./connect.ts";
import { safeJson } from "./safe-text.ts";
import { shorten } from "./table.ts";

export interface LogLine {
  id: string;
  at: string;
  agentId: string | null;
  sessionKey: string | null;
  taskId: string | null;
  event: string;
  text: string;
}

type Entry = Omit<AuditEntry, "arguments"> & { arguments?: unknown };

/** Rows do not commit in the order of their times, so each reading goes back this far, and drops what it has seen. */
const OVERLAP_MS = 10_000;
const PAGE = 200;

function linesOf(task: Task): LogLine[] {
  const { id: taskId, agentId, sessionKey } = task;
  const steps = [
    [task.createdAt, "queued", task.title],
    [task.startedAt, "started", ""],
    [task.finishedAt, task.status, task.error ?? shorten(task.result ?? "", 200)],
  ] as const;
  return steps.flatMap(([at, step, text]) =>
    at
      ? [
          {
            id: `${taskId} ${step}`,
            at,
            agentId,
            sessionKey,
            taskId,
            event: `task.${step}`,
            text: `${taskId} ${text}`.trim(),
          },
        ]
      : [],
  );
}

function lineOf({ id, at, agentId, sessionKey, taskId, action, ...entry }: Entry): LogLine {
  const given = entry.arguments === null ? null : shorten(safeJson(entry.arguments), 200);
  const text = [entry.target, entry.outcome, given, entry.reason].filter(Boolean).join(" ");
  return { id, at, agentId, sessionKey, taskId, event: action, text };
}

async function pages<Row>(
  read: (cursor: string | null) => Promise<Page<Row>>,
  isLast: (row: Row) => boolean = () => false,
): Promise<Row[]> {
  const rows: Row[] = [];
  let cursor: string | null = null;
  do {
    const page = await read(cursor);
    rows.push(...page.items);
    cursor = page.items.some(isLast) ? null : page.nextCursor;
  } while (cursor);
  return rows;
}

/** The ledger and the audit trail, read as one list in order of time. */
export class AgentLog {
  readonly #api: Api;
  readonly #agentId: string | undefined;
  readonly #withAudit: boolean;
  /** The times of the lines since `#since`, by id. */
  readonly #seen = new Map<string, string>();
  #since = new Date(0).toISOString();
  /** A task that was accepted before `#since` can still start or end. */
  #open: string[] = [];

  constructor(api: Api, agentId: string | undefined, withAudit: boolean) {
    this.#api = api;
    this.#agentId = agentId;
    this.#withAudit = withAudit;
  }

  async latest(limit: number): Promise<LogLine[]> {
    const page = { agentId: this.#agentId, limit: Math.max(limit, 1) };
    const open = await this.#unfinished();
    const [tasks, audit] = await Promise.all([
      fullPage(this.#api.tasks.list, page),
      this.#withAudit ? fullPage(this.#api.audit.list, page) : { items: [] },
    ]);
    const lines = this.#take([...open, ...tasks.items], audit.items);
    // What lies before these lines was left out on purpose, and must not turn up later as new.
    const first = lines.at(-page.limit)?.at;
    if (first && first > this.#since) this.#since = first;
    return limit === 0 ? [] : lines.slice(-limit);
  }

  /** What has happened since the last reading. */
  async fresh(): Promise<LogLine[]> {
    const { tasks, audit } = this.#api;
    const page = { agentId: this.#agentId, limit: PAGE };
    const since = this.#since;
    const [open, recent, entries] = await Promise.all([
      this.#unfinished(),
      pages(
        (cursor) => tasks.list.query({ ...page, cursor }),
        (task) => task.createdAt < since,
      ),
      this.#withAudit ? pages((cursor) => audit.list.query({ ...page, since, cursor })) : [],
    ]);
    const found = [...open, ...recent];
    const known = new Set(found.map(({ id }) => id));
    for (const id of this.#open) if (!known.has(id)) found.push(await tasks.get.query({ id }));
    return this.#take(found, entries);
  }

  async #unfinished(): Promise<Task[]> {
    const having = (status: Task["status"]): Promise<Task[]> =>
      pages((cursor) => this.#api.tasks.list.query({ agentId: this.#agentId, status, limit: PAGE, cursor }));
    return [...(await having("queued")), ...(await having("running"))];
  }

  #take(tasks: Task[], entries: Entry[]): LogLine[] {
    const seen = this.#seen;
    const lines = [...tasks.flatMap(linesOf), ...entries.toReversed().map(lineOf)]
      .filter(({ id, at }) => at >= this.#since && !seen.has(id) && seen.set(id, at))
      .toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
    const newest = lines.at(-1);
    const since = newest && new Date(Date.parse(newest.at) - OVERLAP_MS).toISOString();
    if (since && since > this.#since) this.#since = since;
    for (const [id, at] of seen) if (at < this.#since) seen.delete(id);
    this.#open = tasks.flatMap((task) => (task.finishedAt ? [] : task.id));
    return lines;
  }
}
