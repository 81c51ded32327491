// The config of an OpenClaw home as one document, with the credentials that OpenClaw keeps beside it.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { agentIdSchema, type ConfigDocument, MusterError } from "@muster/protocol";
import { describeProviders } from "@muster/runtime";
import { z } from "zod";
import { textOfFile } from "../agents/workspace-reader.ts";
import { CHANNELS } from "../channels/registry.ts";
import { applyPatch, readConfigText } from "../config/managed/save.ts";
import { secretRefSchema } from "../config/prepare-values.ts";
import { variableNamedBy } from "../config/resolve-models.ts";
import { agentsOf } from "../config/written-agents.ts";
import type { App } from "../kernel/context.ts";
import { pathIn } from "../skills/shared.ts";
import { counted } from "./move.ts";
import { reading } from "./stores.ts";

const { isPlainObject } = z.core.util;
const MAX_INCLUDES = 100;

function textOf(file: string): string {
  return textOfFile({ bytes: readFileSync(file), cut: false }, basename(file));
}

export function blockAt(document: unknown, ...path: string[]): ConfigDocument {
  const found = path.reduce((block, key) => (isPlainObject(block) ? block[key] : undefined), document);
  return isPlainObject(found) ? found : {};
}

/** As `$include` merges: lists add up, and of two other values the later wins. */
function merge(earlier: unknown, later: unknown): unknown {
  if (Array.isArray(earlier) && Array.isArray(later)) return [...earlier, ...later];
  if (!isPlainObject(earlier) || !isPlainObject(later)) return later;
  return {
    ...earlier,
    ...Object.fromEntries(Object.entries(later).map(([key, item]) => [key, merge(earlier[key], item)])),
  };
}

export function readHomeConfig(app: App, home: string): ConfigDocument {
  let includes = 0;
  function expand(value: unknown, file: string): unknown {
    if (Array.isArray(value)) return value.map((item) => expand(item, file));
    if (!isPlainObject(value)) return value;
    const { $include = [], ...own } = value;
    const included = [$include].flat().map((name) => {
      const path = reading(`${file}: its $include`, () => realpathSync(resolve(dirname(file), String(name))));
      const why =
        pathIn(home, path) === null ? `is outside ${home}` : ++includes > MAX_INCLUDES && "is included over and over";
      if (why) throw new MusterError("invalid_request", `${file}: ${path} ${why}.`);
      // An included file may hold a list.
      return expand(read(path, (text) => `{value: ${text}\n}`).value, path);
    });
    const entries = Object.entries(own).map(([key, item]) => [key, expand(item, file)]);
    return [...included, ...(included.length > 0 && entries.length === 0 ? [] : [Object.fromEntries(entries)])].reduce(
      merge,
    );
  }
  function read(file: string, wrap = (text: string): string => text): ConfigDocument {
    try {
      return readConfigText(app, wrap(textOf(file)));
    } catch (error) {
      throw new MusterError("invalid_request", `${file}: ${(error as Error).message}`);
    }
  }
  const file = join(home, "openclaw.json");
  return blockAt(expand(read(file), file));
}

/** Takes each agent's workspace out of the document, so that it gets one of Muster's, and returns where OpenClaw has it. */
export function takeWorkspaces(
  document: ConfigDocument,
  home: string,
  userHome: string,
): { defaultId: string; sources: Map<string, string> } {
  function take(block: unknown): string | undefined {
    if (!isPlainObject(block) || typeof block.workspace !== "string") return undefined;
    const folder = locate(block.workspace, home, userHome);
    delete block.workspace;
    return folder;
  }
  const [base] = [document.agent, blockAt(document, "agents", "defaults")].flatMap((block) => take(block) ?? []);
  const { list, entries } = agentsOf(document);
  const written = [
    ...(Array.isArray(list) ? list.map((block) => [block?.id, block] as const) : []),
    ...Object.entries(entries ?? {}),
  ];
  const agents = written.flatMap(([name, block]) => {
    const id = agentIdSchema.safeParse(name).data;
    return id ? { id, block } : [];
  });
  const first = agents.find(({ block }) => block?.default) ?? agents.find(({ id }) => id === "main") ?? agents[0];
  const inherits = agents.length === 1 || blockAt(document, "agents").ownership !== "explicit";
  const sources = agents.map(({ id, block }) => {
    const usual =
      inherits && id === first?.id
        ? [base ?? join(home, "workspace")]
        : [join(base ?? home, id), join(home, `workspace-${id}`)].slice(base ? 0 : 1);
    const folder = take(block) ?? usual.find((each) => existsSync(each)) ?? usual[0]!;
    return [id, existsSync(folder) ? realpathSync(folder) : folder] as const;
  });
  const load = blockAt(document, "skills", "load");
  for (const key of ["extraDirs", "allowSymlinkTargets"])
    if (Array.isArray(load[key])) load[key] = load[key].map((folder) => locate(String(folder), home, userHome));
  return { defaultId: first?.id ?? "main", sources: new Map(sources) };
}

/** The home may be a copy from another machine or a container, so a path in it is looked for where it now is. */
function locate(written: string, home: string, userHome: string): string {
  const path = written.replace(/^(?:~|\$\{HOME\})(?=\/|$)/, () => userHome);
  const inHome = /[/\\]\.openclaw(?:-[\w-]+)?[/\\](.+)/.exec(path)?.[1]?.replaceAll("\\", "/");
  return inHome && existsSync(join(home, inHome)) ? join(home, inHome) : resolve(home, path);
}

const keyProfile = z.object({ type: z.literal("api_key"), provider: z.string(), key: z.string() });

/** Writes in each variable and key that the gateway's environment lacks. The managed config is stored encrypted. */
export function withCredentials(
  written: ConfigDocument,
  home: string,
  profiles: unknown[],
  env: App["env"],
): { document: ConfigDocument; left: string[] } {
  const file = join(home, ".env");
  const inFile = existsSync(file) ? parseEnv(reading(file, () => textOf(file))) : {};
  const given = Object.entries({ ...blockAt(written, "env"), ...blockAt(written, "env", "vars"), ...inFile });
  const variables = new Map(
    given.flatMap(([name, value]) => (typeof value === "string" && value ? [[name, value]] : [])),
  );
  const unused = new Set(variables.keys().filter((name) => !env[name]));
  const literal = (value: string): string => value.replaceAll("${", () => "$${");
  function valueOf(name: string): string | undefined {
    unused.delete(name);
    const value = variables.get(name);
    return env[name] ? `\${${name}}` : value && literal(value);
  }
  function fill(value: unknown): unknown {
    if (typeof value === "string")
      return value.replace(/(?<!\$)\$\{(\w+)\}/g, (all, name: string) => valueOf(name) ?? all);
    if (Array.isArray(value)) return value.map(fill);
    if (!isPlainObject(value)) return value;
    const reference = secretRefSchema.safeParse(value).data;
    if (reference) return (reference.source === "env" && valueOf(reference.id)) || value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item)]));
  }
  const { env: _variables, ...rest } = written;
  let document = fill(rest) as ConfigDocument;

  const keys = profiles.flatMap((profile) => keyProfile.safeParse(profile).data ?? []);
  const builtIn = describeProviders({ providers: {}, env });
  const providers = blockAt(document, "models", "providers");
  const taken = new Set<unknown>();
  for (const id of new Set([...builtIn.map((each) => each.id), ...Object.keys(providers)])) {
    const { apiKey: own } = blockAt(providers, id);
    if (own === undefined && builtIn.some((each) => each.id === id && !each.problem)) continue;
    const usual = [`${id.toUpperCase().replaceAll("-", "_")}_API_KEY`, ...(id === "google" ? ["GEMINI_API_KEY"] : [])];
    const names = own === undefined ? usual.filter((name) => variables.has(name)) : [variableNamedBy(own) ?? []].flat();
    const profile =
      own === undefined || names.length > 0 ? keys.findLast(({ provider }) => provider === id) : undefined;
    const apiKey = profile ? literal(profile.key) : names.map(valueOf).find(Boolean);
    if (profile) taken.add(profile);
    if (apiKey) document = applyPatch(document, { models: { providers: { [id]: { apiKey } } } });
  }
  for (const [channel, { tokens, callsIn }] of Object.entries(CHANNELS)) {
    const block = blockAt(document, "channels", channel);
    for (const token of callsIn
      ? []
      : tokens.filter((each) => block[each] === undefined && Object.keys(block).length > 0)) {
      const value = valueOf(`${channel.toUpperCase()}_${token === "appToken" ? "APP" : "BOT"}_TOKEN`);
      if (value) block[token] = value;
    }
  }

  const passed = profiles.length - taken.size;
  const left = [
    unused.size > 0 &&
      `The variables ${[...unused].join(", ")}: the config does not name them. Store each that a skill needs, as in: muster secrets set ${[...unused][0]}`,
    passed > 0 &&
      `${counted(passed, "auth profile")}: Muster takes one API key for each provider that it knows, and no sign-in`,
  ];
  return { document, left: left.filter((line) => line !== false) };
}
