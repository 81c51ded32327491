import type { Socket } from "node:net";
import { type AuditInput, recordAudit } from "../../audit/record.ts";
import type { Ctx, SessionActor } from "../../kernel/context.ts";
import { logFailure } from "../../kernel/failures.ts";
import {
  allowsAddress,
  type CheckedTarget,
  formatTarget,
  listsHost,
  resolveChecked,
  type Target,
} from "../../kernel/network.ts";
import { noteUse, type OpenSecret, secretsOf } from "../../secrets/store.ts";
import { configuredLists, standingHostsOf } from "./hosts.ts";

export interface PassTerms {
  ctx: Ctx<SessionActor>;
  incognito: boolean;
  /** The hosts that were approved for this command. Null for one on the host, which can reach them all by itself. */
  approved: string[] | null;
}

/** A connection that the proxy will not make, or could not. The message is for the command. */
export class NotConnected extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** What the audit trail keeps of a refusal, so that a page can offer to allow it. */
export interface BlockedArguments {
  /** The entry that is missing: the host, or the private address that it resolves to. */
  missing: string;
  byOwner: boolean;
  count: number;
}

type HostList = ReturnType<typeof configuredLists>[number];
type Refusal = { missing: string; reason: string };
type Entry = Pick<AuditInput, "action" | "target" | "outcome" | "reason"> & { arguments?: object };

const MAX_NOTES = 10;
/** A command that tries more hosts than this has the rest in one row. */
const MAX_ROWS = 50;
const MAX_OTHERS = 200;
const FLUSH_MS = 60_000;
const MAX_SOCKETS = 256;

/** One command's use of the proxy: what it may reach, the secrets that it may send, and the record of both. */
export class Pass {
  readonly app;
  readonly #terms: PassTerms;
  readonly #onNote: (note: string) => void;
  readonly #ended = new AbortController();
  readonly #sockets = new Map<Socket, CheckedTarget | null>();
  readonly #notes = new Set<string>();
  readonly #repeats = new Map<string, { entry: Entry; count: number }>();
  #others = { targets: new Set<string>(), count: 0 };
  #flush: NodeJS.Timeout | undefined;
  #written: Promise<unknown> = Promise.resolve();

  constructor(terms: PassTerms, onNote: (note: string) => void) {
    this.app = terms.ctx.app;
    this.#terms = terms;
    this.#onNote = onNote;
  }

  /** Aborts when the command has ended. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** Read each time, so that a secret which is taken away is gone for a running command too. */
  get secrets(): OpenSecret[] {
    const { agentId, rights } = this.#terms.ctx.actor;
    return secretsOf(this.app, { ...rights, agentId });
  }

  hasSecretsFor(target: Target): boolean {
    return this.secrets.some(({ hosts }) => listsHost(hosts, target));
  }

  /** Closes the socket when the command ends or, for a tunnel, when its host is no longer allowed. */
  hold(socket: Socket, tunnelTo: CheckedTarget | null = null): void {
    if (!this.#sockets.has(socket)) {
      if (this.#sockets.size >= MAX_SOCKETS)
        throw this.#fail(429, `A command may have ${MAX_SOCKETS} connections open at once.`);
      socket.once("close", () => this.#sockets.delete(socket));
    }
    this.#sockets.set(socket, tunnelTo);
  }

  /** Throws `NotConnected`. A host that the config allows costs no query. */
  async admit(target: Target): Promise<CheckedTarget> {
    let verdict = await this.#judge(target, this.#lists([]));
    if ("missing" in verdict) verdict = await this.#judge(target, await this.#listsWithStanding());
    if ("missing" in verdict) throw this.#block(target, verdict);
    return verdict;
  }

  /** Closes the tunnels that the settings no longer allow. */
  async review(): Promise<void> {
    if (!this.#sockets.values().some(Boolean)) return;
    const lists = await this.#listsWithStanding();
    for (const [socket, target] of this.#sockets) {
      const allows = ({ hosts }: { hosts: string[] }): boolean =>
        !target || (listsHost(hosts, target) && target.addresses.every((each) => allowsAddress(hosts, target, each)));
      if (!lists.every(allows)) socket.destroy();
    }
  }

  connected(target: Target): void {
    this.#record({ action: "network.connect", target: formatTarget(target) });
  }

  /** Returns the error to answer with. */
  failed(target: Target, error: unknown): NotConnected {
    const { code = "failed" } = error as NodeJS.ErrnoException;
    this.#record({ action: "network.connect", target: formatTarget(target), outcome: "error", reason: code });
    return this.#fail(502, `${formatTarget(target)} is allowed, but the connection to it failed (${code}).`);
  }

  sent(secret: string, target: Target): void {
    const host = formatTarget(target);
    noteUse(this.app, secret, this.#terms.ctx.actor.agentId, this.#terms.incognito ? null : host);
    this.#record({ action: "secret.use", target: secret, arguments: { host } });
  }

  /** Tells the model, once. Few programs show what a proxy has answered. */
  note(text: string): void {
    if (this.signal.aborted || this.#notes.has(text) || this.#notes.size >= MAX_NOTES) return;
    this.#notes.add(text);
    this.#onNote(text);
  }

  /** Resolves once all that the command did is in the audit trail. */
  async end(): Promise<void> {
    this.#ended.abort();
    for (const socket of this.#sockets.keys()) socket.destroy();
    this.#writeRepeats();
    await this.#written;
  }

  #lists(standing: string[]): HostList[] {
    const { ctx, approved } = this.#terms;
    if (approved === null) return [];
    const granted = [...approved, ...standing];
    return configuredLists(this.app, ctx.actor).map((list) => ({ ...list, hosts: [...list.hosts, ...granted] }));
  }

  async #listsWithStanding(): Promise<HostList[]> {
    return this.#lists(await standingHostsOf(this.app, this.#terms.ctx.actor));
  }

  /** A name that is not allowed is not looked up, as the question itself could carry data out. */
  async #judge(target: Target, lists: HostList[]): Promise<CheckedTarget | Refusal> {
    const name = formatTarget(target);
    const lacking = lists.find(({ hosts }) => !listsHost(hosts, target));
    if (lacking) {
      const own = lacking.agentId === this.#terms.ctx.actor.agentId;
      const whose = own ? "" : ` for agent "${lacking.agentId}", which handed this work on`;
      return { missing: name, reason: `${name} is not an allowed host${whose}.` };
    }
    let missing: string | undefined;
    try {
      return await resolveChecked(target, (address) => {
        const allowed = lists.every(({ hosts }) => allowsAddress(hosts, target, address));
        if (!allowed) missing = formatTarget({ host: address, port: target.port });
        return allowed;
      });
    } catch (error) {
      if (missing === undefined) throw this.failed(target, error);
      return { missing, reason: `${(error as Error).message} That is not allowed until it is listed itself.` };
    }
  }

  #block(target: Target, { missing, reason }: Refusal): NotConnected {
    const byOwner = this.#terms.ctx.actor.rights.trust === "owner";
    const name = formatTarget(target);
    this.#record({
      action: "network.connect",
      target: name,
      outcome: "denied",
      reason,
      arguments: { missing, byOwner },
    });
    const hosts = JSON.stringify([...new Set([...(this.#terms.approved ?? []), name, missing])]);
    return this.#fail(403, `Blocked: ${reason} To ask a person for it, call bash again with hosts: ${hosts}.`);
  }

  #fail(status: number, message: string): NotConnected {
    this.note(message);
    return new NotConnected(status, message);
  }

  /** The first of a kind is written at once. Its repeats are counted, and written each minute and at the end. */
  #record(entry: Entry): void {
    if (this.signal.aborted) return;
    const key = JSON.stringify(entry);
    const known = this.#repeats.get(key);
    if (known) known.count++;
    else if (this.#repeats.size < MAX_ROWS) {
      this.#repeats.set(key, { entry, count: 0 });
      return this.#write(entry, 1);
    } else {
      this.#others.count++;
      if (this.#others.targets.size < MAX_OTHERS) this.#others.targets.add(`${entry.target} ${entry.outcome ?? "ok"}`);
    }
    this.#flush ??= setTimeout(() => this.#writeRepeats(), FLUSH_MS).unref();
  }

  #writeRepeats(): void {
    clearTimeout(this.#flush);
    this.#flush = undefined;
    for (const repeat of this.#repeats.values()) {
      if (repeat.count > 0) this.#write(repeat.entry, repeat.count);
      repeat.count = 0;
    }
    const { targets, count } = this.#others;
    this.#others = { targets: new Set(), count: 0 };
    if (count > 0)
      this.#write({ action: "network.connect", target: "other hosts", arguments: { targets: [...targets] } }, count);
  }

  #write(entry: Entry, count: number): void {
    const { ctx, incognito } = this.#terms;
    const { sessionKey: key, agentId, task } = ctx.actor;
    const where = { session: { key, agentId, incognito }, taskId: task?.id ?? null };
    const row = recordAudit(ctx, { ...entry, ...where, arguments: { ...entry.arguments, count } }).catch(
      (error: unknown) => logFailure(this.app, "Could not record a connection", error),
    );
    this.#written = this.#written.then(() => row);
  }
}
