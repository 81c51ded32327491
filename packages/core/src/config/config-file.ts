import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { MusterError } from "@muster/protocol";
import type { Config, ConfigSource, ToolNames } from "../kernel/config.ts";
import { isDatabaseAway } from "../kernel/failures.ts";
import { parseConfig } from "./parse-config.ts";
import type { Env } from "./prepare-values.ts";

export interface ConfigFileOptions {
  path: string;
  env: Env;
  home: string;
  toolNames: ToolNames;
  /** Throws to refuse a config that is valid by itself. */
  admit?(config: Config): Promise<void>;
  onChange(config: Config, previous: Config): void;
  /** Called once for each change that is refused. */
  onError(message: string): void;
}

/**
 * The file is read again on a timer. A watch follows an inode, and so loses a file that is replaced by a rename or
 * reached through a swapped link; it also hears nothing on many mounted folders.
 */
const POLL_MS = 250;

const decoder = new TextDecoder("utf-8", { fatal: true });

/** Throws `invalid_request` if the file is bad at the start. Later, a bad file leaves the last good config serving. */
export async function openConfigFile(options: ConfigFileOptions): Promise<ConfigSource & { close(): Promise<void> }> {
  const { env, home, toolNames } = options;
  const path = resolve(options.path);
  const read = async (): Promise<string> => decoder.decode(await readFile(path));
  const parse = (text: string): Config => parseConfig(text, { env, home, baseDir: dirname(path), toolNames });
  const describe = (error: unknown): string => `${path}: ${(error as Error).message}`;

  let seen: string | null;
  let current: Config;
  try {
    seen = await read();
    current = parse(seen);
    await options.admit?.(current);
  } catch (error) {
    if (isDatabaseAway(error)) throw error;
    throw new MusterError("invalid_request", describe(error));
  }

  async function reload(): Promise<void> {
    let text: string | null = null;
    try {
      text = await read();
      if (text === seen) return;
      const previous = source.current;
      const config = parse(text);
      if (config.revision !== previous.revision) await options.admit?.(config);
      source.error = null;
      if (config.revision === previous.revision) return;
      source.current = config;
      options.onChange(config, previous);
    } catch (error) {
      // The change is tried again until the database is back.
      if (isDatabaseAway(error)) text = seen;
      if (isDatabaseAway(error) || describe(error) === source.error) return;
      source.error = describe(error);
      options.onError(source.error);
    } finally {
      seen = text;
    }
  }

  let reloading: Promise<void> | null = null;
  const timer = setInterval(() => {
    reloading ??= reload().finally(() => (reloading = null));
  }, POLL_MS).unref();
  const source = {
    current,
    path,
    error: null as string | null,
    async close(): Promise<void> {
      clearInterval(timer);
      await reloading;
    },
  };
  return source;
}
