import { resolve } from "node:path";
import type { HomeImportReport } from "@muster/client";
import { Command } from "commander";
import { answers } from "../command.ts";
import { print } from "../terminal.ts";
import { byReason, inSections } from "./config.ts";

export function importCommand(): Command {
  const from = new Command("import").description("move in from another program");
  answers(
    from
      .command("openclaw <home>")
      .description("bring an OpenClaw home, such as ~/.openclaw, from the gateway's machine")
      .option("--dry-run", "report, and change nothing")
      .option("--replace-config", "bring the config even if an earlier import has"),
    (api, home: string, options: { dryRun?: boolean; replaceConfig?: boolean }) =>
      api.imports.openclaw.mutate({ directory: resolve(home), ...options }),
    (report) => print(describe(report)),
  );
  return from;
}

function describe({ dryRun, config, brought, before, left, todo }: HomeImportReport): string {
  const sections = inSections({
    [dryRun ? "Would be brought" : "Brought"]: [
      ...(config ? [`The config: ${config.took.join(", ")}`] : []),
      ...brought,
    ],
    "Brought by an earlier import, and not again": before,
    "Left out": left,
    "Settings that are left out or changed": byReason(config?.left ?? []),
    "Different from OpenClaw": config?.differences ?? [],
    "To do": [...(config?.problems ?? []), ...todo],
  });
  const undo = config?.revision ? ` To undo the config: muster config rollback ${config.baseRevision}` : "";
  return [...sections, dryRun ? "Dry run: nothing was changed." : `OpenClaw's home is as it was.${undo}`].join("\n\n");
}
