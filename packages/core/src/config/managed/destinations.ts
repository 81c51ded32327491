import { MusterError } from "@muster/protocol";
import { describeProviders, findEndpoint } from "@muster/runtime";
import { CHANNEL_NAMES } from "../../channels/registry.ts";
import type { Config } from "../../kernel/config.ts";
import { type Env, secretRefSchema } from "../prepare-values.ts";

interface Destination {
  /** An origin, or words for a service's own address. */
  server: string;
  /** All that is sent there, as text. */
  sent: string;
}

interface Block {
  url?: string;
  headers?: object;
  apiRoot?: string;
  accounts?: Record<string, Block>;
}

function expand(text: string, env: Env): string {
  return text.replace(/\$\{(\w+)\}/g, (_, name: string) => env[name] ?? "");
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  const reference = secretRefSchema.safeParse(value).data;
  if (reference) return [`\${${reference.id}}`];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** By its place in the config. Servers and accounts are taken as written, since one that is off keeps its credentials. */
function destinationsOf({ agents, providers, written, signIn }: Config, env: Env): Map<string, Destination> {
  const found = new Map<string, Destination>();
  function add(place: string, url: string | undefined, sent: unknown): void {
    const server = URL.parse(expand(url ?? "", env))?.origin ?? "the service's own address";
    found.set(place, { server, sent: expand(stringsIn(sent).join("\n"), env) });
  }
  for (const { id } of describeProviders({ providers, env })) {
    const endpoint = findEndpoint(id, providers[id], env);
    if (typeof endpoint !== "string") add(`models.providers.${id}`, endpoint.baseUrl, endpoint);
  }
  const { mcp, channels } = written as { mcp?: { servers?: Record<string, Block> }; channels?: Record<string, Block> };
  for (const [name, { url, headers }] of Object.entries(mcp?.servers ?? {})) add(`mcp.servers.${name}`, url, headers);
  if (signIn) add("signIn", signIn.issuer, signIn.clientSecret);
  for (const { id, web } of agents.values()) {
    for (const { name, baseUrl, apiKey } of web.search.services)
      add(`tools.web.search.${name} of ${id}`, baseUrl, apiKey);
  }
  // A webhook has no apiRoot. Its secret only signs, and is not sent.
  for (const channel of CHANNEL_NAMES) {
    const { accounts = {}, ...own } = channels?.[channel] ?? {};
    add(`channels.${channel}`, accounts.default?.apiRoot ?? own.apiRoot, own);
    for (const [name, account] of Object.entries(accounts))
      add(`channels.${channel}.accounts.${name}`, account.apiRoot ?? own.apiRoot, account);
  }
  return found;
}

/** Refuses a change that sends a credential to another server than the one it is for, unless the change gives it again. */
export function checkDestinations(before: Config, after: Config, given: unknown, env: Env): void {
  const known = [destinationsOf(before, env), destinationsOf({ ...before, providers: {} }, env)];
  const said = expand(stringsIn(given).join("\n"), env);
  for (const [place, { server, sent }] of destinationsOf(after, env)) {
    for (const secret of after.secrets.filter((each) => sent.includes(each) && !said.includes(each))) {
      const homes = known.map((each) => each.get(place)).filter((old) => old?.sent.includes(secret));
      if (homes.length === 0 || homes.some((old) => old?.server === server)) continue;
      throw new MusterError(
        "conflict",
        `${place}: a credential that is for ${homes[0]?.server} would be sent to ${server}. Give the credential with ` +
          "the new address (in a patch, if it is a ${VAR}), or use another name.",
        { rule: "config.credential" },
      );
    }
  }
}
