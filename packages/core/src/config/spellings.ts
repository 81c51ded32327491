import { isDeepStrictEqual } from "node:util";
import { agentIdSchema } from "@muster/protocol";
import { z } from "zod";
import type { AgentBlock, DefaultsBlock } from "./agent-schema.ts";
import { configError, type Path } from "./config-error.ts";
import type { ConfigFile } from "./config-schema.ts";

/** A part of the config, with where it is written. */
export interface Located<T> {
  path: Path;
  value: T;
}

/** The parts that are there, of those that `pick` takes from under `keys` in each block. */
export function within<T, V>(blocks: Located<T>[], keys: Path, pick: (block: T) => V | undefined): Located<V>[] {
  return blocks.flatMap(({ path, value: block }) => {
    const value = pick(block);
    return value === undefined ? [] : [{ path: [...path, ...keys], value }];
  });
}

export function field<T, K extends keyof T>(blocks: Located<T>[], key: K): Located<NonNullable<T[K]>>[] {
  return within(blocks, [key], (block) => block[key] ?? undefined);
}

/** One setting that may be written in several places, which must then agree. */
export function agreed<T>(spellings: Located<T>[]): Located<T>[] {
  const [first, ...others] = spellings;
  if (!first) return [];
  const other = others.find(({ value }) => !isDeepStrictEqual(value, first.value));
  if (other) throw configError(other.path, `conflicts with ${z.core.toDotPath(first.path)}; keep one of the two`);
  return [first];
}

/** `agent` and `agents.defaults`. Each may hold settings that the other lacks. */
export function defaultsBlocks(file: ConfigFile): Located<DefaultsBlock>[] {
  const root = [{ path: [], value: file }];
  const blocks = [...field(root, "agent"), ...field(field(root, "agents"), "defaults")];
  for (const key of ["workspace", "skills", "tools", "sandbox", "subagents", "budget", "runtime"])
    agreed(field(blocks, key));
  return blocks;
}

/** `agents.list` and `agents.entries`, by id. With neither there is one agent, `main`. */
export function agentBlocks(file: ConfigFile): Map<string, Located<AgentBlock>> {
  const blocks = new Map<string, Located<AgentBlock>>();
  const add = (id: string, path: Path, value: AgentBlock): void => {
    const earlier = blocks.get(id);
    if (earlier) throw configError(path, `the agent "${id}" is already defined at ${z.core.toDotPath(earlier.path)}`);
    blocks.set(id, { path, value });
  };
  for (const [index, agent] of (file.agents?.list ?? []).entries()) {
    if (!agent.id) throw configError(["agents", "list", index, "id"], "each agent in the list needs an id");
    add(agent.id, ["agents", "list", index], agent);
  }
  for (const [key, agent] of Object.entries(file.agents?.entries ?? {})) {
    const path = ["agents", "entries", key];
    const { data: id, error } = agentIdSchema.safeParse(key);
    if (error) throw configError(path, error.issues[0]?.message ?? error.message);
    if (agent.id && agent.id !== id) throw configError([...path, "id"], `conflicts with the entry's name, "${key}"`);
    add(id, path, agent);
  }
  if (blocks.size === 0) add("main", ["agents", "main"], {});
  return blocks;
}
