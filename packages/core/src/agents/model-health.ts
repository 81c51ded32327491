import type { AssistantMessage, ProviderStatus } from "@muster/protocol";
import { describeProviders } from "@muster/runtime";
import { LRUCache } from "lru-cache";
import { authorize } from "../access/authorize.ts";
import type { ModelHealth } from "../kernel/bus.ts";
import type { AgentConfig } from "../kernel/config.ts";
import { type App, type Ctx, perApp } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { noteConfigUse } from "../secrets/placeholders.ts";
import { modelSources } from "./find.ts";

const LONGEST_COOLDOWN_MS = 3_600_000;
/** These say that the request was wrong, not that the model is failing. */
const REQUEST_FAULTS = [400, 413, 422];
/** One task's failures may be its own request's fault. */
const TASKS_TO_BE_DOWN = 3;
/** Each probe that fails renews this. With nobody left to probe, the next run finds out for itself. */
const DOWN_MS = 5000;
const UNTESTED: Omit<ModelHealth, "settings"> = {
  lastSuccessAt: null,
  lastError: null,
  rejected: false,
  coolingUntil: 0,
  answeredAt: 0,
  failedAt: 0,
  failedTasks: [],
  waitUntil: 0,
};

/** By settings and model, since a gateway may be a revision behind, or read another key from its environment. */
const healthOf = perApp(() => new LRUCache<string, ModelHealth & { model: string }>({ max: 1000 }));
const marksOf = perApp(() => new WeakMap<object, string>());

const providerOf = (model: string): string => model.split("/", 1)[0] ?? "";

/** Stands for the settings of the model's provider, and gives none of their secrets away. */
function settingsOf(app: App, model: string): string {
  const settings = modelSources(app).providers[providerOf(model)];
  if (!settings) return "";
  const marks = marksOf(app);
  if (!marks.has(settings)) marks.set(settings, app.vault.mark(fingerprint(settings)));
  return marks.get(settings) as string;
}

function read(app: App, model: string): ModelHealth | undefined {
  return healthOf(app).get(`${settingsOf(app, model)} ${model}`);
}

/** Any gateway may run a turn, so each learns from the replies that the others get. */
export function followModelHealth(app: App): void {
  app.bus.on("model", null, ({ key: model, health }) => {
    const name = `${health.settings} ${model}`;
    const before = healthOf(app).get(name);
    healthOf(app).set(name, { ...health, model });
    if (!before || (before.lastError === null) !== (health.lastError === null))
      app.bus.deliver({ topic: "changed", key: "config" });
  });
}

/** `taskId` is the task that made the call, if one did. */
export function noteReply(app: App, model: string, reply: AssistantMessage, taskId = ""): void {
  const { stopReason, error, refusal, passing } = reply;
  const provider = app.config.current.providers[providerOf(model)];
  noteConfigUse(app, `models.providers.${providerOf(model)}`, provider, provider?.baseUrl);
  const before = read(app, model) ?? UNTESTED;
  const now = Date.now();
  const { modelCooldownSeconds, modelOutageSeconds } = app.config.current.limits;
  const namedMs = refusal?.retryAfterMs;
  const isOutage = passing === "outage" || (passing === "doubtful" && !refusal);
  const reach = isOutage
    ? {
        failedAt: now,
        failedTasks: [...new Set([taskId, ...before.failedTasks])].slice(0, TASKS_TO_BE_DOWN),
        // A wait longer than any run may wait is not shared: each run asks, and gets its own refusal.
        waitUntil: Math.max(before.waitUntil, namedMs && namedMs < modelOutageSeconds * 1000 ? now + namedMs : 0),
      }
    : { answeredAt: now, failedTasks: [] };
  const blamesRequest = REQUEST_FAULTS.includes(refusal?.status ?? 0) || refusal?.contextFull || passing === "unusable";
  const state =
    stopReason === "error"
      ? {
          lastError: app.redactor.text(error ?? ""),
          rejected: refusal?.status === 401 || refusal?.status === 403,
          coolingUntil: now + Math.min(namedMs ?? modelCooldownSeconds * 1000, LONGEST_COOLDOWN_MS),
        }
      : { lastSuccessAt: now, lastError: null, rejected: false, coolingUntil: 0 };
  if (blamesRequest && before.failedTasks.length === 0) return;
  publish(app, model, { ...before, ...reach, ...(!blamesRequest && state) });
}

/** Makes the fleet honour a wait that a provider named earlier. */
export function holdModel(app: App, model: string, waitUntil: number, reason: string): void {
  if (waitUntil <= Date.now()) return;
  const before = read(app, model) ?? UNTESTED;
  if (waitUntil > before.waitUntil)
    publish(app, model, { ...before, waitUntil, lastError: before.lastError ?? reason });
}

function publish(app: App, model: string, health: Omit<ModelHealth, "settings">): void {
  app.bus.publish({ topic: "model", key: model, health: { ...health, settings: settingsOf(app, model) } });
}

export interface Outage extends Pick<ModelHealth, "answeredAt" | "failedAt" | "waitUntil"> {
  /** Several tasks in a row have just failed on it, so that others should wait without asking. */
  isDown: boolean;
  reason: string | null;
}

export function outageOf(app: App, model: string): Outage {
  const { answeredAt, failedAt, waitUntil, failedTasks, lastError } = read(app, model) ?? UNTESTED;
  const isDown = failedTasks.length >= TASKS_TO_BE_DOWN && Date.now() - failedAt < DOWN_MS;
  return { answeredAt, failedAt, waitUntil, isDown, reason: lastError };
}

/** Changes when a run gets other models to choose from, or their providers get other settings. */
export function choiceOf(app: App, { fallbacks }: AgentConfig, model: string | null): string {
  return [model ?? "", ...fallbacks].map((each) => `${each} ${settingsOf(app, each).slice(0, 8)}`).join();
}

/** The choice's own order, except that models which failed lately go last, the soonest to recover first. */
export function byHealth(app: App, models: string[]): string[] {
  const now = Date.now();
  const coolsUntil = (model: string): number => Math.max(now, read(app, model)?.coolingUntil ?? 0);
  return [...new Set(models)].toSorted((a, b) => coolsUntil(a) - coolsUntil(b));
}

export function listProviders(ctx: Ctx): { items: ProviderStatus[]; revision: string } {
  authorize(ctx, "administer");
  const { app } = ctx;
  const time = (at: number | null): string | null => (at ? new Date(at).toISOString() : null);
  const items = describeProviders(modelSources(app)).map((provider): ProviderStatus => {
    const called = [...healthOf(app).values()].filter(
      ({ model, settings }) => model.startsWith(`${provider.id}/`) && settings === settingsOf(app, model),
    );
    const answered = called.some((each) => each.rejected)
      ? "rejected"
      : called.some((each) => each.lastSuccessAt)
        ? "accepted"
        : "untested";
    return {
      ...provider,
      baseUrl: app.redactor.value(provider.baseUrl),
      configured: Object.hasOwn(app.config.current.providers, provider.id),
      listed: (app.config.current.providers[provider.id]?.models ?? []).map(({ id, input, reasoning }) => ({
        id,
        images: input?.includes("image") ?? null,
        thinking: reasoning ?? null,
      })),
      credential: provider.problem ? "missing" : answered,
      models: called.map(({ model, lastSuccessAt, lastError, coolingUntil }) => ({
        model,
        lastError,
        lastSuccessAt: time(lastSuccessAt),
        coolingUntil: time(coolingUntil > Date.now() ? coolingUntil : null),
      })),
    };
  });
  return { items, revision: app.config.current.revision };
}
