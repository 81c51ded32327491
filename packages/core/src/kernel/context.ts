import type { AskMode, Grant, LiveState, VisibilityScope } from "@muster/protocol";
import type { Logger } from "pino";
import type { LRUCache } from "lru-cache";
import type { Bus } from "./bus.ts";
import type { ConfigSource, ToolNames } from "./config.ts";
import type { Database } from "./database.ts";
import type { Redactor } from "./redaction/redactor.ts";
import type { SecretMask } from "./redaction/secret-mask.ts";
import type { Vault } from "./vault.ts";

/** One gateway's handles on the world. */
export interface App {
  readonly gatewayId: string;
  readonly version: string;
  readonly db: Database;
  readonly bus: Bus;
  readonly config: ConfigSource;
  readonly toolNames: ToolNames;
  readonly redactor: Redactor;
  readonly secrets: SecretMask;
  /** Adds to what `redactor` and `secrets` hide, until the gateway stops. */
  mask(values: string[]): void;
  readonly log: Logger;
  readonly env: Record<string, string | undefined>;
  readonly homePath: string;
  readonly adminKeyHash: string;
  readonly vault: Vault;
  /** The gateway's own files, which no file tool may touch. */
  readonly protectedPaths: string[];
  /** Runs when the gateway stops, after its runs have and before its database closes. */
  onStop(action: () => Promise<void> | void): void;
  /** Drains the gateway and starts it again. */
  restart(): void;
  /** The text so far of each session's run, wherever in the fleet it runs. */
  readonly live: Pick<LRUCache<string, LiveState>, "get" | "set" | "delete">;
}

/**
 * How far an admin trusts an asker, from the least. A `guest` is a chat sender who is not an owner, a `limited` asker is
 * a member, or a key that is held to some tools or sessions, and an `owner` has all of an agent.
 */
export const TRUST_LEVELS = ["guest", "limited", "owner"] as const;

/** The limits that work carries from whoever started it. They are stored with its task, and only ever narrow. */
export interface Rights {
  /**
   * The id of the principal on whose behalf the work is done. It stays the same through children, messages,
   * results and retries. Null for a chat message that 0.1.0 accepted, whose sender was not recorded.
   */
  asker: string | null;
  trust: (typeof TRUST_LEVELS)[number];
  /** The key that the work is counted to: the asker, or a key that started it again. */
  keyId: string | null;
  agents: string[] | null;
  /** It sees only its asker's sessions and those shared with them, and writes outside the workspace. */
  member?: true;
  /** Another's words steer it, so nothing that is its asker's alone is in reach. */
  mixed?: true;
  /** The asker's teams, whose secrets it has. */
  teams?: { id: string; agents: string[] }[];
  /** The principal id of the chat sender who wrote, where the asker is the person that they are linked to. */
  via?: string;
  /** These sessions and what they spawn. */
  sessions: string[] | null;
  /** A conversation must be one of `ids`, and its session one of `ofSessions`. */
  conversations: { ids: string[] | null; ofSessions: string[] | null };
  /** A tool must be in every one of these lists. */
  narrowing: { layer: "key" | "inherited"; path: string; patterns: string[] }[];
  /** The agents whose sessions handed the work on. It has only the hosts and secrets that they have too. */
  through?: string[];
  widestScope: VisibilityScope;
  leastAsk: AskMode;
  /** A tool that one of these patterns matches waits for approval. */
  askFor?: string[];
  /** The asker is there to answer questions. Work that is stored for later, as on a schedule, must not carry it. */
  attended?: true;
  /** The automation that started it, or "hook". Such work makes no automation, and sees none but that one. */
  firedBy?: string;
  sandboxed: boolean;
}

/** The limits of one who has written in a session, apart from those that an agent's config adds. */
export type Voice = Pick<
  Rights,
  "asker" | "keyId" | "trust" | "agents" | "member" | "teams" | "sessions" | "conversations" | "narrowing"
>;

/**
 * Who acts, however they signed in. A record of an act stores the `id`, which is unique, and beside it the `name` of
 * that moment, so that it still reads well when the principal is gone.
 */
export interface Principal {
  /** `person:<id>`, `key:<id>`, `sender:<channel>:<account>:<id>`, `session:<key>`, `device:<id>` or `system`. */
  id: string;
  kind: "person" | "key" | "sender" | "session" | "device" | "system";
  name: string;
}

/** A caller of the API: who it is, what it may do, and how it proved that. */
export interface KeyActor {
  kind: "key";
  principal: Principal;
  grant: Grant;
  credential: "key" | "cookie";
  /** Tells this browser from the same person's others. */
  cookieHash?: string;
}

/** A session using its tools: in a run, or in a direct call that a key makes as that session. */
export interface SessionActor {
  kind: "session";
  sessionKey: string;
  agentId: string;
  /** The session's effective rights: its agent's, narrowed by those of whoever started the work. */
  rights: Omit<Rights, "narrowing">;
  /** The tools that it can pass on. It takes a decision on every tool, and most calls start nothing. */
  narrowing(): Rights["narrowing"];
  /** The task that is acting. What it starts must check `lease`, so that a stale owner starts nothing. */
  task: { id: string; lease: number } | null;
  /** Nothing that it does takes effect: its transactions are rolled back, and its sandbox only checks. */
  dryRun?: true;
}

/** A paired phone or computer. It answers commands, and may do nothing else. */
export interface DeviceActor {
  kind: "device";
  id: string;
  name: string;
}

export type Actor = KeyActor | SessionActor | DeviceActor | { kind: "system" };

export interface Ctx<A extends Actor = Actor> {
  app: App;
  actor: A;
}

export const SYSTEM = { kind: "system" } as const;

export function asSystem(app: App): Ctx {
  return { app, actor: SYSTEM };
}

/** State that a module keeps once for each gateway, made on first use. */
export function perApp<T>(create: (app: App) => T): (app: App) => T {
  const states = new WeakMap<App, T>();
  return (app) => {
    if (!states.has(app)) states.set(app, create(app));
    return states.get(app) as T;
  };
}
