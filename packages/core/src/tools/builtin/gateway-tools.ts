import { type ConfigView, isFinal, textContent } from "@muster/protocol";
import { z } from "zod";
import { mayUseAgent } from "../../access/authorize.ts";
import { ADMIN_GRANT, requireKeyRow } from "../../access/key-records.ts";
import { keyPrincipal } from "../../access/principals.ts";
import { saveConfig, viewOf } from "../../config/managed/save.ts";
import type { Ctx, SessionActor } from "../../kernel/context.ts";
import type { Tool } from "../tool.ts";
import { guardedChange } from "./gateway-patch.ts";

/** If the answer is never stored, as when the task is cancelled elsewhere and word of it is lost. */
const RESTART_ANYWAY_MS = 10_000;
/** For a stored answer to reach its caller's socket. */
const ANSWER_MS = 200;

/** These act on the whole fleet. */
const shared = {
  groups: ["automation", "openclaw"],
  family: "gateway",
  offUntilNamed: true,
  notFor: ["guests", "subagents"],
  restrictedPrefix: "gateway.",
  reachesHost: true,
} as const;

const parameters = z
  .strictObject({
    action: z.enum(["get", "patch"]),
    patch: z.record(z.string(), z.unknown()).optional().describe("A JSON merge patch"),
  })
  .refine(({ action, patch }) => (action === "patch") === (patch !== undefined), {
    path: ["patch"],
    error: "the action patch needs one, and get takes none",
  });

/**
 * `get` returns the masked config if an admin's key started the work. Other work sees only the settings below, for the
 * agents on its key. `patch` is stored as an audited revision, and a config file is never written.
 *
 * Under `agents.entries.<id>`, which also reaches an agent in `agents.list`, a patch may set `name` and
 * `thinkingLevel`, narrow `skills` and lower `budget`. It may set `model` to one that the agent has or that
 * `models.providers` lists, with a `cost` if a dollar budget applies, unless the agent has `byProvider` rules. A key
 * for every agent may set `model` and `thinkingLevel` in `agents.defaults`. Any other setting, a new agent, and any
 * `${` get a 403.
 */
const configTool: Tool<z.infer<typeof parameters>> = {
  name: "gateway.config",
  description:
    "Read the config, or patch agents.entries.<id>: set name, model or thinkingLevel, or narrow skills or budget.",
  parameters,
  ...shared,
  rehearsable: true,
  changes: ({ action }) => action === "patch",
  async execute({ patch }, { ctx }) {
    const view = patch ? await saveConfig(ctx, guardedChange(ctx, patch)) : viewOf(ctx.app);
    const details = await limitView(ctx, view);
    const text = patch ? `The config is at revision ${view.revision}.` : JSON.stringify(details);
    return { content: textContent(text), details };
  },
};

/** The whole config is for admins. Other work sees what it could patch, for the agents on its key. */
async function limitView({ app, actor }: Ctx<SessionActor>, view: ConfigView): Promise<ConfigView> {
  const { asker, keyId } = actor.rights;
  const key = keyId === ADMIN_GRANT.id ? ADMIN_GRANT : keyId && (await requireKeyRow(await app.db.orm(), keyId));
  if (key && key.role === "admin" && asker === keyPrincipal(key).id) return view;
  const entries = [...app.config.current.agents.values()]
    .filter(({ id }) => mayUseAgent(actor, id))
    .map(({ id, name, model, fallbacks, thinking, skills, budget }) => [
      id,
      { name, model: { primary: model, fallbacks }, thinkingLevel: thinking, skills, budget },
    ]);
  return { ...view, warnings: [], document: app.redactor.value({ agents: { entries: Object.fromEntries(entries) } }) };
}

/**
 * It stores its answer, and then drains and restarts the gateway that ran it. Running work gets 10 s to finish and
 * otherwise resumes. Queued work waits.
 */
const restartTool: Tool<object> = {
  name: "gateway.restart",
  description: "Restart this gateway. Running work resumes.",
  parameters: z.strictObject({}),
  ...shared,
  changes: () => true,
  async execute(_params, { ctx, direct }) {
    await ctx.app.db.transaction(ctx.actor, (tx) => tx.fence());
    restartOnceAnswered(ctx, direct);
    const text = "The gateway restarts in a moment. Running work finishes or resumes.";
    return { content: textContent(text), details: { restarting: true, gatewayId: ctx.app.gatewayId } };
  },
};

/** Restarting sooner would leave this very call "interrupted", and a model would then make it again. */
function restartOnceAnswered({ app, actor }: Ctx<SessionActor>, direct: boolean): void {
  const waiting = new DisposableStack();
  const restart = (): void => {
    waiting.dispose();
    setTimeout(() => app.restart(), ANSWER_MS);
  };
  waiting.use(setTimeout(restart, RESTART_ANYWAY_MS));
  waiting.use(
    direct
      ? app.bus.on("task", actor.task?.id ?? null, ({ status }) => isFinal(status) && restart())
      : app.bus.on("session", actor.sessionKey, ({ event }) => {
          if (event.type === "message" && event.message.role === "toolResult") restart();
        }),
  );
}

export const gatewayTools: Tool[] = [configTool, restartTool];
