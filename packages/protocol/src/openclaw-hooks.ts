// The bodies of OpenClaw's /hooks/wake and /hooks/agent.
import * as z from "zod";
import { THINKING_LEVELS } from "./choices.ts";
import { agentIdSchema, idempotencyKeySchema, sessionKeySchema } from "./common.ts";

const text = z.string().trim().min(1);
const name = text.max(255).regex(/^\P{Cc}*$/u, "cannot hold control characters");
const wakeMode = z.enum(["now", "next-heartbeat"]).default("now");

export const wakeHookInput = z.object({
  text: text.max(15_000),
  mode: wakeMode,
  agentId: agentIdSchema.optional(),
  sessionKey: sessionKeySchema.optional(),
});
export type WakeHookInput = z.output<typeof wakeHookInput>;

export const agentHookInput = z.object({
  message: text,
  name: name.default("Hook"),
  agentId: agentIdSchema.optional(),
  sessionKey: sessionKeySchema.optional(),
  sessionMode: z.enum(["isolated", "persistent"]).default("isolated"),
  idempotencyKey: idempotencyKeySchema.optional(),
  waitForCompletion: z.boolean().default(false),
  deliver: z.boolean().default(true),
  channel: name.optional(),
  to: name.optional(),
  accountId: name.optional(),
  model: name.optional(),
  thinking: z.enum(THINKING_LEVELS).optional(),
  timeoutSeconds: z.number().min(1).max(2_592_000).transform(Math.floor).optional(),
});
export type AgentHookInput = z.output<typeof agentHookInput>;
