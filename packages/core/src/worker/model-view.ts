import type { ModelView, SessionInput } from "@muster/protocol";
import { authorizeKey } from "../access/authorize.ts";
import type { Ctx } from "../kernel/context.ts";
import { readContext, withoutSecrets } from "../sessions/context.ts";
import { withOutsideTools } from "../tools/call-site.ts";
import { directSite } from "../tools/direct-site.ts";
import { requestMessages, tokensOf } from "./context-window.ts";
import { promptAt } from "./prompt.ts";

/** Built by the same code as the request, for a run that the caller would start. */
export async function getModelView(ctx: Ctx, { sessionKey }: SessionInput): Promise<ModelView> {
  authorizeKey(ctx, "operate");
  const site = await withOutsideTools(ctx.app, { ...(await directSite(ctx, { sessionKey })), caller: null });
  const [prompt, context] = await Promise.all([
    promptAt(ctx.app, site, undefined),
    readContext(ctx.app.db, site.session.key),
  ]);
  const { systemPrompt, tools, thinking, windowTokens } = prompt;
  const messages = requestMessages(withoutSecrets(ctx.app, context), prompt.room);
  return {
    model: site.model,
    thinking,
    systemPrompt,
    tools,
    messages,
    estimatedTokens: prompt.tokens + tokensOf(messages),
    windowTokens,
  };
}
