import { dirname, resolve } from "node:path";
import type { ConfigDocument, ImportReport } from "@muster/client";
import { Command } from "commander";
import { answers, helpText, paged, type Paging, readText } from "../command.ts";
import { EXIT, Failure } from "../failure.ts";
import { printTable, time } from "../table.ts";
import { note, print, printJson } from "../terminal.ts";

export function configCommand(): Command {
  const config = new Command("config").description("the gateway's config");
  answers(
    config.command("get [path]").description("print the config with credentials masked, or a part such as tools.exec"),
    async (api, path: string | undefined) => valueAt((await api.config.get.query()).document, path),
    (value) => (typeof value === "string" ? print(value) : printJson(value)),
  );
  answers(
    config
      .command("set <path> <value>")
      .description(
        helpText(
          "change one setting; the value is JSON5, or else text",
          "A path is dotted, and names an agent by its id: `muster config set agents.main.budget.dailyUsd 5`. " +
            "It cannot name an item of a list.",
        ),
      ),
    async (api, path: string, text: string) => api.config.patch.mutate({ patch: patchOf(path, await valueOf(text)) }),
    printRevision,
  );
  answers(
    config.command("unset <path>").description("remove one setting"),
    (api, path: string) => api.config.patch.mutate({ patch: patchOf(path, null) }),
    printRevision,
  );
  answers(
    config
      .command("apply <file>")
      .description("replace the managed config with a JSON5 file; - reads stdin")
      .option("--dry-run", "check it, print what would change, and change nothing"),
    async (api, file: string, { dryRun }: { dryRun?: boolean }) => {
      const document = readText(file);
      return api.config.set.mutate({ document, dryRun, baseRevision: (await api.config.get.query()).revision });
    },
    ({ diff, ...view }) => {
      if (diff === undefined) return printRevision(view);
      printWarnings(view.warnings);
      print(diff ? `${diff}\nDry run: nothing was changed.` : "Dry run: the config is already the same.");
    },
  );
  answers(
    paged(config.command("history").description("the managed config's revisions")),
    (api, paging: Paging) => api.config.revisions.query(paging),
    (page) =>
      printTable(page, {
        revision: (each) => each.revision,
        saved: (each) => time(each.createdAt),
        author: (each) => each.author,
        summary: (each) => each.summary,
      }),
  );
  answers(
    config.command("rollback <revision>").description("save an earlier revision as the newest"),
    (api, revision: string) => api.config.rollback.mutate({ revision }),
    printRevision,
  );
  answers(
    config
      .command("import <file>")
      .description("replace the managed config with what Muster can use of an openclaw.json")
      .option("--dry-run", "report, and change nothing"),
    (api, file: string, { dryRun }: { dryRun?: boolean }) =>
      api.config.import.mutate({ text: readText(file), dryRun, directory: dirname(resolve(file)) }),
    (report) => print(describe(report)),
  );
  answers(
    config.command("schema").description("print the config's JSON Schema"),
    (api) => api.config.schema.query(),
    printJson,
  );
  return config;
}

function printWarnings(warnings: string[]): void {
  for (const warning of warnings) note(`Warning: ${warning}`);
}

export function printRevision({ revision, warnings = [] }: { revision: string; warnings?: string[] }): void {
  printWarnings(warnings);
  print(`The config is now revision ${revision}.`);
}

/** `agents.<id>` stands for the agent's block, wherever that is written. */
function agentIn(agents: unknown, id: string): unknown {
  const { list = [], entries = {} } = agents as { list?: { id?: string }[]; entries?: Record<string, unknown> };
  return list.find((each) => each.id?.toLowerCase() === id) ?? (Object.hasOwn(entries, id) && entries[id]);
}

function valueAt(document: ConfigDocument, path: string | undefined): unknown {
  return (path?.split(".") ?? []).reduce<unknown>((value, key) => {
    if (typeof value === "object" && value && Object.hasOwn(value, key)) return Reflect.get(value, key);
    const agent = value === document.agents && agentIn(value, key);
    if (agent) return agent;
    throw new Failure(`The config does not set ${path}.`);
  }, document);
}

function patchOf(path: string, value: unknown): Record<string, unknown> {
  // A patch cannot reach into a list: it would replace the whole of it.
  if (/\[|(^|\.)(list|bindings|models|fallbacks|allow|deny)\.\d+(\.|$)/.test(path)) {
    throw new Failure(
      "A path cannot name an item of a list. Set the whole list, or name an agent by its id, as in agents.main.model.",
      EXIT.usage,
    );
  }
  return path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value) as Record<string, unknown>;
}

async function valueOf(text: string): Promise<unknown> {
  const { default: JSON5 } = await import("json5");
  try {
    return JSON5.parse(text);
  } catch (error) {
    if (/^\s*[[{]/.test(text)) throw new Failure(`The value is not valid. ${(error as Error).message}`, EXIT.usage);
    return text;
  }
}

/** Many settings are left for one reason, which is then said once. */
export function byReason(lines: string[]): string[] {
  const reasonOf = (line: string): string => line.slice(line.indexOf(": ") + 2);
  return Array.from(new Set(lines.map(reasonOf)), (reason) => {
    const group = lines.filter((line) => reasonOf(line) === reason);
    return group.length === 1
      ? group
      : [`${reason}:`, ...group.map((line) => `  ${line.slice(0, line.indexOf(": "))}`)];
  })
    .toSorted((a, b) => a.length - b.length)
    .flat();
}

export function inSections(lists: Record<string, string[]>): string[] {
  return Object.entries(lists).flatMap(([title, lines]) =>
    lines.length > 0 ? [`${title}:`, ...lines].join("\n  ") : [],
  );
}

function describe({ took, left, differences, problems, revision, baseRevision }: ImportReport): string {
  const sections = inSections({
    Taken: took,
    "Left out or changed": byReason(left),
    "Different from OpenClaw": differences,
    "To do before these models work": problems,
  });
  return [
    ...sections,
    revision === null
      ? "Dry run: nothing was changed."
      : `To undo it: muster config rollback ${baseRevision}\nThe config is now revision ${revision}.`,
  ].join("\n\n");
}
