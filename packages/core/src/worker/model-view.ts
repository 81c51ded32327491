import type { ModelView, SessionInput } from "@muster/protocol";
import { markOrigin } from "@muster/runtime";
import { authorizeKey } from "../access/authorize.ts";
import { modelProblem, modelSources } from "../agents/find.ts";
import type { App, Ctx } from "../kernel/context.ts";
import { readContext, withoutSecrets, withTellingAuthors } from "../sessions/context.ts";
import { directSite, withOutsideTools } from "../tools/call-site.ts";
import type { CallSite } from "../tools/tool.ts";
import { withRequestsToGoOn } from "./answer.ts";
import { requestMessages, tokensOf } from "./context-window.ts";
import { modelsOf } from "./model-choice.ts";
import { promptAt } from "./prompt.ts";
import { makeSendable } from "./sendable.ts";

/** Built by the same code as the request, for a run that the caller would start. */
export async function getModelView(ctx: Ctx, { sessionKey }: SessionInput): Promise<ModelView> {
  authorizeKey(ctx, "operate");
  const { app } = ctx;
  const chosen = await withOutsideTools(app, await directSite(ctx, { sessionKey }, "run"));
  // The next turn is taken to be a chat's, whose asker is there to answer.
  const rights = { ...chosen.rights, attended: true } as const;
  const site = { ...chosen, rights, model: await nextModel(app, chosen) };
  const context = withTellingAuthors(withoutSecrets(app, await readContext(app.db, site.session.key)));
  const prompt = await promptAt(app, site, context);
  await makeSendable(context, { model: site.model, prompt });
  const { systemPrompt, tools, thinking, windowTokens } = prompt;
  const messages = withRequestsToGoOn(requestMessages(context, prompt.room));
  return {
    model: site.model,
    thinking,
    systemPrompt,
    tools,
    // The built-in loop adds the fence, as it writes the request.
    messages: messages.map((each) =>
      prompt.model && each.role === "user" ? { ...each, content: markOrigin(each) } : each,
    ),
    estimatedTokens: Math.ceil((prompt.tokens + tokensOf(messages)) * prompt.tokenScale),
    windowTokens,
  };
}

/** A fallback, while the session's own model cools down. */
async function nextModel(app: App, site: CallSite): Promise<string | null> {
  if (site.agent.runtime.program) return site.model;
  for (const model of modelsOf({ app }, site))
    if (model === site.model || !(await modelProblem(modelSources(app), model))) return model;
  return null;
}
