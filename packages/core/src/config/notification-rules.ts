import { notificationRuleSchema } from "@muster/protocol";
import { z } from "zod";
import { checkSigningSecret } from "../channels/webhook/channel.ts";
import type { AgentConfig, NotificationRuleConfig } from "../kernel/config.ts";
import { fingerprint } from "../kernel/digest.ts";
import { configError, type Path, type Warn } from "./config-error.ts";
import { httpUrl } from "./outside-schema.ts";

export const notificationsSchema = z
  .array(
    notificationRuleSchema.extend({
      url: httpUrl.optional().describe("The webhook that gets them. It may be at any address"),
    }),
  )
  .max(100);

type Written = z.output<typeof notificationRuleSchema>;

export function resolveNotifications(
  written: Written[],
  known: ReadonlyMap<string, AgentConfig>,
  warn: Warn,
): NotificationRuleConfig[] {
  const ids = new Set<string>();
  return written.map((rule, index) => {
    const path = ["notifications", index];
    const { url, conversation, agents = null, team = null } = rule;
    const on = [...new Set(rule.on)];
    // From what it does and not from its place, so that a rule keeps its history when another is removed.
    const id = rule.id ?? `rule-${fingerprint({ on, url, conversation, agents, team }).slice(0, 6)}`;
    if (ids.has(id)) throw configError(path, rule.id ? `another rule is named "${id}"` : "this rule is there twice");
    ids.add(id);
    for (const agentId of agents ?? [])
      if (!known.has(agentId)) warn([...path, "agents"], `there is no agent "${agentId}"`);
    return {
      id,
      on,
      agents,
      team,
      includeText: rule.includeText ?? !conversation,
      to: destinationOf(rule, path, warn),
    };
  });
}

function destinationOf({ url, secret, conversation }: Written, path: Path, warn: Warn): NotificationRuleConfig["to"] {
  if (conversation) {
    if (url ?? secret) throw configError(path, "give url and secret, or conversation, but not both");
    if (conversation.startsWith("conv_")) return { conversation };
    throw configError([...path, "conversation"], "expected a conversation's reference, which starts with conv_");
  }
  if (!url) throw configError(path, "give url and secret, or conversation");
  if (!secret) throw configError([...path, "secret"], "is needed to sign what is sent to url");
  checkSigningSecret(secret, [...path, "secret"], warn);
  return { url, secret };
}
