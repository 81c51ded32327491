import { MusterError } from "@muster/protocol";
import type { Bus } from "../../kernel/bus.ts";
import type { Config, ConfigSource } from "../../kernel/config.ts";
import type { Database } from "../../kernel/database.ts";
import { q, type RowOf } from "../../kernel/sql.ts";
import type { Reader } from "../../kernel/transaction.ts";
import type { Vault } from "../../kernel/vault.ts";
import type { ConfigFileOptions } from "../config-file.ts";
import { parseConfig } from "../parse-config.ts";

type Options = Omit<ConfigFileOptions, "path"> & { db: Database; bus: Bus; vault: Vault };

/** The latest revision in Postgres, which every gateway of a fleet follows. Revision 0 is the defaults. */
export async function openManagedConfig(options: Options): Promise<ConfigSource & { close(): Promise<void> }> {
  const { db, bus, vault, env, home, toolNames } = options;

  async function readNewer(
    reader: Reader,
    than: number,
  ): Promise<Pick<RowOf<"configRevisions">, "id" | "sealed"> | undefined> {
    const [row] = await reader.query(
      q.selectFrom("configRevisions").select(["id", "sealed"]).where("id", ">", than).orderBy("id", "desc").limit(1),
    );
    return row;
  }

  function parse(id: number, text: string): Config {
    try {
      return { ...parseConfig(text, { env, home, baseDir: home, toolNames }), revision: String(id) };
    } catch (error) {
      throw new MusterError("invalid_request", `Config revision ${id}: ${(error as Error).message}`);
    }
  }

  const first = await readNewer(db, 0);
  let seen = first?.id ?? 0;
  const source = {
    current: parse(seen, first ? vault.open(first.sealed) : "{}"),
    path: null,
    error: null as string | null,
    async refresh(reader: Reader = db): Promise<void> {
      const row = await readNewer(reader, seen);
      if (!row || row.id <= seen) return;
      seen = row.id;
      const previous = source.current;
      try {
        source.current = parse(row.id, vault.open(row.sealed));
      } catch (error) {
        // It was valid where it was saved, so this gateway lacks a variable that it reads.
        source.error = (error as Error).message;
        return options.onError(source.error);
      }
      source.error = null;
      options.onChange(source.current, previous);
    },
    close: async (): Promise<void> => listeners.dispose(),
  };
  // A read that fails here is made again by the resync that follows the outage.
  const follow = (): void => void source.refresh().catch(() => {});
  const listeners = new DisposableStack();
  listeners.use(bus.on("changed", "config", follow));
  listeners.use(bus.on("resync", null, follow));
  return source;
}
