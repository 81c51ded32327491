import {
  type ConfigDocument,
  type ConfigView,
  type ConnectionTest,
  type ListedModel,
  MusterError,
  type RemoveInput,
  type SaveProviderInput,
  type TestProviderInput,
} from "@muster/protocol";
import { describeProviders } from "@muster/runtime";
import { authorize } from "../../access/authorize.ts";
import type { Ctx } from "../../kernel/context.ts";
import { askModel } from "../../agents/ask-model.ts";
import { noteReply } from "../../agents/model-health.ts";
import { fillProviders } from "../../secrets/placeholders.ts";
import { checkDestinations } from "./destinations.ts";
import { unmaskDocument } from "./mask.ts";
import { applyPatch, parseDocument, saveConfig } from "./save.ts";

const TEST_MS = 30_000;

export function saveProvider(
  ctx: Ctx,
  { id, settings, model, defaultModel, baseRevision }: SaveProviderInput,
): Promise<ConfigView> {
  authorize(ctx, "administer");
  return saveConfig(ctx, {
    baseRevision,
    summary: `Set provider ${id}`,
    given: settings,
    edit(document) {
      const patched = withProvider(document, id, settings);
      const edited = model ? withModel(patched, id, model) : patched;
      if (!defaultModel) return edited;
      const defaults = { model: { primary: `${id}/${defaultModel}` } };
      return applyPatch(
        edited,
        (document.agent as ConfigDocument | undefined)?.model ? { agent: defaults } : { agents: { defaults } },
      );
    },
  });
}

export function removeProvider(ctx: Ctx, { id, baseRevision }: RemoveInput): Promise<ConfigView> {
  authorize(ctx, "administer");
  return saveConfig(ctx, {
    baseRevision,
    summary: `Remove provider ${id}`,
    edit(document) {
      if (Object.hasOwn(ctx.app.config.current.providers, id)) return withProvider(document, id, null);
      throw new MusterError("not_found", `The config has no provider "${id}".`);
    },
    check(_before, after) {
      if (describeProviders({ providers: after.providers, env: {} }).some((each) => each.id === id)) return;
      const user = [...after.agents.values()].find((agent) =>
        [agent.model, agent.subagents.model, ...agent.fallbacks].some((model) => model?.startsWith(`${id}/`)),
      );
      if (user) throw new MusterError("conflict", `Agent "${user.id}" uses "${id}". Give it another model first.`);
    },
  });
}

/** Makes one tiny request, which the provider may charge for. */
export async function testProvider(ctx: Ctx, { id, model, settings }: TestProviderInput): Promise<ConnectionTest> {
  authorize(ctx, "administer");
  const { app } = ctx;
  const { current } = app.config;
  const draft = settings && unmaskDocument(app.redactor, withProvider(current.written, id, settings), current.written);
  const tested = draft ? parseDocument(app, draft) : current;
  checkDestinations(current, tested, settings, app.env);
  const providers = fillProviders(app, tested.providers);
  const started = performance.now();
  const reply = await askModel({
    model: `${id}/${model}`,
    sources: { providers, env: app.env },
    systemPrompt: "This is a connection test.",
    question: "Reply with the word OK.",
    silenceMs: TEST_MS,
    failFastMs: TEST_MS,
    signal: AbortSignal.timeout(2 * TEST_MS),
  });
  if (reply && !draft) noteReply(app, `${id}/${model}`, reply);
  const error = reply ? (reply.error ?? null) : "The model did not finish its reply in time.";
  return { ok: error === null, error: app.redactor.value(error), durationMs: Math.round(performance.now() - started) };
}

/** Its name as it is written, in whatever case, and its block. */
function findProvider(document: ConfigDocument, id: string): [string, ConfigDocument] {
  const written = (document.models as { providers?: Record<string, ConfigDocument> } | undefined)?.providers ?? {};
  return Object.entries(written).find(([name]) => name.toLowerCase() === id) ?? [id, {}];
}

function withProvider(document: ConfigDocument, id: string, settings: ConfigDocument | null): ConfigDocument {
  return applyPatch(document, { models: { providers: { [findProvider(document, id)[0]]: settings } } });
}

/** A list in a patch replaces the stored one, so one entry of it is changed here. */
function withModel(
  document: ConfigDocument,
  providerId: string,
  { id, images, thinking }: ListedModel,
): ConfigDocument {
  const listed = [findProvider(document, providerId)[1].models ?? []].flat() as (ConfigDocument | null)[];
  const old = listed.find((each) => each?.id === id);
  const input = images === null ? null : ["text", ...(images ? ["image"] : [])];
  const models = [applyPatch(old, { id, input, reasoning: thinking }), ...listed.filter((each) => each !== old)];
  return withProvider(document, providerId, { models });
}
