import type { AgentConfig, SandboxConfig } from "../kernel/config.ts";
import { configError, type Warn } from "./config-error.ts";
import { agreed, field, type Located } from "./spellings.ts";
import type { ToolsBlock } from "./tools-schema.ts";

type ExecBlock = NonNullable<ToolsBlock["exec"]>;

export function execBlocks(tools: Located<ToolsBlock>[]): Located<ExecBlock>[] {
  return tools.flatMap((block) => agreed([...field([block], "exec"), ...field([block], "bash")]));
}

function askOf({ ask, mode }: ExecBlock): ExecBlock["ask"] {
  if (ask !== undefined || mode === undefined) return ask;
  return mode === "full" ? "off" : "on-miss";
}

/** `tools` runs from the most general block to the most specific, which wins. */
export function resolveExec(tools: Located<ToolsBlock>[], sandbox: SandboxConfig, warn: Warn): AgentConfig["exec"] {
  const blocks = execBlocks(tools);
  const host = field(blocks, "host").at(-1);
  if (host?.value === "sandbox" && sandbox.mode !== "all") {
    throw configError(host.path, 'commands would run on the host; set sandbox.mode to "all"');
  }

  let ask = blocks.map(({ value }) => askOf(value)).findLast((mode) => mode !== undefined) ?? "on-miss";
  const stated = blocks.findLast(({ value }) => value.security ?? value.mode);
  const levels = stated ? [...field([stated], "security"), ...field([stated], "mode")] : [];
  const listed = levels.find(({ value }) => value !== "full" && value !== "deny");
  if (listed && ask === "off") {
    warn(listed.path, 'a command that was not approved before waits for approval, although ask is "off"');
    ask = "on-miss";
  }
  return { ask, env: Object.assign({}, ...field(blocks, "env").map(({ value }) => value)) };
}
