import { MusterError, patchSessionInput, sessionKeySchema } from "@muster/protocol";
import { z } from "zod";
import { requireSession } from "../../sessions/find.ts";
import { patchSession } from "../../sessions/patch.ts";
import { resetSession } from "../../sessions/reset.ts";
import type { ToolContext, Tool } from "../tool.ts";
import { scopedResult, targetKey } from "./session-replies.ts";

const { label, pinned, archived, ownerId } = patchSessionInput.shape;

const parameters = z.strictObject({
  action: z.enum(["patch", "reset", "assign_owner"]),
  sessionKey: sessionKeySchema.optional().describe("Default: this session"),
  label,
  pinned,
  archived,
  ownerId,
});

export const sessionsTool: Tool<z.infer<typeof parameters>> = {
  name: "sessions",
  description:
    "Label, pin or archive a session (patch), give it an owner, or clear its context once it is idle (reset).",
  parameters,
  groups: ["sessions", "openclaw"],
  profiles: ["messaging", "coding"],
  rehearsable: true,
  changes: () => true,
  async execute({ action, ...params }, call) {
    const sessionKey = targetKey(call, params.sessionKey);
    if (action === "assign_owner" && params.ownerId === undefined) {
      throw new MusterError("invalid_request", "ownerId: assign_owner needs one, or null to clear it.");
    }
    if (params.label || params.ownerId) await keepTextInside(call, sessionKey);
    const session =
      action === "reset"
        ? await resetSession(call.ctx, { sessionKey })
        : await patchSession(call.ctx, { ...params, sessionKey });
    return scopedResult(call, session);
  },
};

/** What is written on another session is shown in lists and kept in the audit trail. */
async function keepTextInside({ ctx }: ToolContext, target: string): Promise<void> {
  const { sessionKey } = ctx.actor;
  if (target === sessionKey || !(await requireSession(ctx, sessionKey, "content")).incognito) return;
  throw new MusterError("forbidden", "An incognito session cannot label another session or name its owner.", {
    rule: "session.incognito",
  });
}
