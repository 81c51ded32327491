// An address can carry data. So web_fetch gives no session a way out that it lacked, unless the config names the tool.
import type { AgentConfig } from "../../kernel/config.ts";
import { formatTarget, listsHost, targetOf } from "../../kernel/network.ts";
import { configuredLists, hostSubject, standingHostsOf } from "../network/hosts.ts";
import type { ToolContext } from "../tool.ts";

function namesFetch(agent: AgentConfig | undefined, { ctx }: ToolContext): boolean {
  if (!agent) return false;
  const { alsoAllow, global, agent: own, sandbox } = agent.tools;
  return [...alsoAllow, ...global.allow, ...own.allow, ...(ctx.actor.rights.sandboxed ? sandbox.allow : [])]
    .flatMap(({ patterns }) => patterns)
    .some((pattern) => /^\s*(?:group:)?web/i.test(pattern) && ctx.app.toolNames.matches(pattern, "web_fetch"));
}

function hasWayOut(call: ToolContext): boolean {
  const { app, actor } = call.ctx;
  const { leastAsk, sandboxed, askFor = [], through = [] } = actor.rights;
  const asksFor = (tool: string): boolean => askFor.some((pattern) => app.toolNames.matches(pattern, tool));
  // A key has chosen the address itself, or a person has just seen it.
  if (call.direct || asksFor("web_fetch")) return true;
  if ([actor.agentId, ...through].every((id) => namesFetch(app.config.current.agents.get(id), call))) return true;
  const lists = actor.narrowing().filter(({ layer }) => layer === "inherited");
  const usesFreely = (tool: string): boolean =>
    !asksFor(tool) && lists.every(({ patterns }) => patterns.includes(tool));
  return usesFreely("browser") || (usesFreely("bash") && leastAsk === "off" && !sandboxed);
}

/** Returns once the session may send a request there. If need be, a person is asked, as for a command's host. */
export async function admitHost(call: ToolContext, url: URL): Promise<void> {
  const { app, actor } = call.ctx;
  const target = targetOf(url);
  if (hasWayOut(call) || listsHost(app.config.current.browser.allowedHosts, target, ["name"])) return;
  if (configuredLists(app, actor).every(({ hosts }) => listsHost(hosts, target))) return;
  if (listsHost(await standingHostsOf(app, actor), target)) return;
  await call.approve(hostSubject(formatTarget(target), `web_fetch ${url.href}`));
}
