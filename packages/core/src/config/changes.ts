import { writeAudit } from "../audit/record.ts";
import type { Config } from "../kernel/config.ts";
import { type App, asSystem, SYSTEM } from "../kernel/context.ts";
import { fingerprint } from "../kernel/digest.ts";
import { q } from "../kernel/sql.ts";

const DIGESTS = "config_digests";

/** A digest for each part of the config: enough to say what changed, without storing any of it. */
function digests(config: Config): Record<string, string> {
  const {
    agents,
    providers,
    modelAliases,
    revision: _revision,
    written: _written,
    secrets: _secrets,
    warnings: _warnings,
    ...rest
  } = config;
  const parts = [
    ...Array.from(agents, ([id, agent]) => [`agents.${id}`, agent] as const),
    ...Object.entries(providers).map(([id, provider]) => [`models.providers.${id}`, provider] as const),
    ...Object.entries({ ...rest, modelAliases: [...modelAliases] }),
  ];
  return Object.fromEntries(parts.map(([name, part]) => [name, fingerprint([part]).slice(0, 12)]));
}

export function changedParts(before: Config, after: Config): string[] {
  return differing(digests(before), digests(after));
}

function differing(before: Record<string, string>, after: Record<string, string>): string[] {
  return Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
}

/** Audits a config file if it differs from the last one seen, which may be from before a restart. */
export async function recordConfigChange(app: App): Promise<void> {
  const { current, path } = app.config;
  // A managed config's changes are audited as they are made.
  if (!path) return app.bus.deliver({ topic: "changed", key: "config" });
  const after = digests(current);
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(
      q
        .insertInto("settings")
        .values({ name: DIGESTS, value: "{}" })
        .onConflict((conflict) => conflict.doNothing()),
    );
    const [stored] = await tx.query(q.selectFrom("settings").select("value").where("name", "=", DIGESTS).forUpdate());
    const before = JSON.parse(stored?.value ?? "{}") as Record<string, string>;
    const changed = differing(before, after);
    tx.publish({ topic: "changed", key: "config" });
    if (changed.length === 0) return;
    tx.write(
      q
        .updateTable("settings")
        .set({ value: JSON.stringify(after) })
        .where("name", "=", DIGESTS),
    );
    const details = { revision: current.revision, changed };
    writeAudit(asSystem(app), tx, { action: "config.change", target: path, arguments: details });
  });
}

export async function recordConfigRefusal(app: App, reason: string): Promise<void> {
  await app.db.transaction(SYSTEM, async (tx) => {
    writeAudit(asSystem(app), tx, {
      action: "config.change",
      target: app.config.path ?? "config",
      outcome: "error",
      reason,
    });
    tx.publish({ topic: "changed", key: "config" });
  });
}
