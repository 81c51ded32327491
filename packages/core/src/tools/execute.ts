// The one path that runs a tool, whoever calls it: `admitCall`, an approval if it asks for one, then `executeCall`.
import {
  type ApprovalSubject,
  type ContentBlock,
  describeIssues,
  MusterError,
  type ToolDecision,
} from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import type { App, SessionActor } from "../kernel/context.ts";
import { canonicalToolName } from "../kernel/tool-names.ts";
import { plainText } from "./builtin/terminal-text.ts";
import { actorAt, type CallSite, decideAt } from "./call-site.ts";
import { refuseMasks } from "./masked-sandbox.ts";
import { lockedPaths } from "./prompt-guard.ts";
import { describeTool, TOOLS } from "./registry.ts";
import type { Outcome, SessionCall, SessionTool } from "./session-tool.ts";

export interface AdmittedCall {
  site: CallSite;
  tool: SessionTool;
  params: unknown;
  decision: ToolDecision;
  /** What must be approved first, if anything. */
  approval: ApprovalSubject | null;
}

export interface Execution extends Pick<SessionCall, "signal" | "onOutput"> {
  task: SessionActor["task"];
  /** A call with no task changes nothing, and has none. */
  approve?: SessionCall["approve"];
}

export function requireTool(name: string, site?: CallSite): SessionTool {
  const tool = (site?.tools ?? TOOLS).get(canonicalToolName(name));
  if (!tool) throw new MusterError("not_found", `There is no tool "${name}".`);
  return tool;
}

function parametersFor(tool: SessionTool, args: unknown): unknown {
  const { data, error } = tool.parameters.safeParse(args);
  if (!error) return data;
  const names = Object.keys(describeTool(tool).parameters.properties ?? {}).join(", ");
  const lost = error.issues.some(({ code, path }) => code === "unrecognized_keys" && path.length === 0);
  throw new MusterError(
    "invalid_request",
    describeIssues(error) + (lost ? `. ${tool.name} takes ${names || "nothing"}.` : ""),
  );
}

/** Policy, then validation. Throws the refusal. */
export function admitCall(site: CallSite, name: string, args: unknown): AdmittedCall {
  const tool = requireTool(name, site);
  const decision = decideAt(site, tool);
  if (!decision.allowed) throw new MusterError("forbidden", `${decision.reason}.`, { rule: decision.rule });
  const params = parametersFor(tool, args);
  if ((tool.command ?? tool.input ?? tool.jsonSchema ?? tool.reachesHost) && tool.changes(params)) refuseMasks(params);
  const { sandboxed, leastAsk } = site.rights;
  // For a direct call the key's grant is the approval, unless every command must be asked for.
  const asks = !sandboxed && (site.caller ? leastAsk === "always" : leastAsk !== "off");
  return {
    site,
    tool,
    params,
    decision,
    approval: (asks && (tool.command?.(params, site.agent) ?? tool.input?.(params, site.agent))) || null,
  };
}

export async function executeCall(
  app: App,
  { site, tool, params }: AdmittedCall,
  execution: Execution,
): Promise<Outcome> {
  const {
    signal,
    onOutput,
    task,
    approve = () => Promise.reject(new Error("There is no task to approve")),
  } = execution;
  const { limits } = app.config.current;
  signal.throwIfAborted();
  const unmasked = await tool
    .execute(params, {
      site,
      agent: site.agent,
      limits,
      signal,
      onOutput,
      approve,
      locked: () => lockedPaths(app, site),
      direct: site.caller !== null,
      ctx: { app, actor: actorAt(site, task) },
    })
    .catch((error: unknown) => {
      if (error instanceof MusterError) error.message = app.secrets.text(error.message);
      throw error;
    });
  if ("wait" in unmasked) return unmasked;
  // Before any cut, which could leave half of a secret.
  const outcome = app.secrets.value(unmasked);
  if (outcome.bounded) return outcome;
  const bound = (block: ContentBlock): ContentBlock => {
    if (block.type !== "text") return block;
    const { text } = headAndTail(block.text, limits.toolOutputModelBytes);
    // An outside tool may pass on what a command printed. Taking the codes out can join the parts of a secret.
    return { type: "text", text: tool.jsonSchema ? app.secrets.text(plainText(text)) : text };
  };
  return { ...outcome, content: outcome.content.map(bound) };
}
