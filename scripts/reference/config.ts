import { z } from "zod";
import { rule, serviceKeys } from "../../packages/core/src/channels/definition.ts";
import { configSchema } from "../../packages/core/src/config/config-schema.ts";
import { NOT_SUPPORTED } from "../../packages/core/src/config/foreign-keys.ts";
import { HOST_PRESETS } from "../../packages/core/src/config/host-presets.ts";
import { BUILT_IN_PROVIDERS } from "../../packages/runtime/src/providers.ts";
import { countFields, REPEATS_ANOTHER, Tables, typeOf } from "./fields.ts";
import { code, codes, link, page, paragraphs, sentence, table } from "./markdown.ts";
import { fromZod, objectsIn, type Schema } from "./schema.ts";

const INTRO = `Every key is optional unless it says otherwise. \`<name>\` stands for a name that you choose, and \`[]\` for an
item of a list. For completion in an editor, name [config.schema.json](../config.schema.json) in the file's \`$schema\`.

An unknown key gets a warning with its path, unless passing over it could weaken a guard. So these are errors: a repeated
key, a key in the wrong case, an unknown key inside \`tools\`, \`sandbox\`, \`subagents\`, \`budget\`, \`runtime\`,
\`bindings\` or \`limits\`, and a restriction that is misspelt or out of place.`;

/** Blocks that several channels have, each listed once. */
const CHANNEL_BLOCKS = {
  "a chat service": z.object(serviceKeys).describe("Telegram, Discord and Slack all take these"),
  "a group": rule.describe(
    "A group, a topic or a channel takes these. What it leaves out comes from the block above it",
  ),
};

interface Foreign {
  block: string;
  key: string;
  field: Schema;
}

function foreignTable(keys: Foreign[], kind: Schema["foreign"]): string {
  const chosen = keys
    .filter(({ field }) => field.foreign === kind)
    .toSorted((a, b) => a.block.localeCompare(b.block, "en"));
  const groups = Map.groupBy(chosen, ({ block, field }) => `${block} ${field.description}`);
  const rows = Array.from(groups.values(), (group) => {
    const { block, field } = group[0]!;
    const note =
      field.description === NOT_SUPPORTED ? "" : field.description?.replace(/^(?:ignored|.*restriction); /, "");
    return [
      block.includes(" ") ? sentence(block).slice(0, -1) : code(block),
      codes(group.map(({ key }) => key)),
      sentence(note),
    ];
  });
  return table(["In", "Keys", "Note"], rows);
}

function providersSection(): string {
  const rows = Array.from(BUILT_IN_PROVIDERS, ([name, provider]) => [
    code(name),
    provider.keyVariables.map(code).join(", or else "),
    [provider.baseUrlVariable, provider.baseUrl].flatMap((each) => (each ? code(each) : [])).join(", or else "),
    codes(Object.values(provider.headerVariables ?? {})),
    provider.defaultModel ? code(provider.defaultModel) : "",
  ]);
  return paragraphs(
    "## Built-in providers",
    "These need no block under `models.providers`. An agent with no `model` gets the default model of the first whose key is set.",
    table(["Provider", "Key", "URL", "Also sends", "Default model"], rows),
  );
}

function presetsSection(): string {
  const rows = Array.from(HOST_PRESETS, ([name, hosts]) => {
    const within = [...HOST_PRESETS].filter(
      ([other, own]) => other !== name && own.every((host) => hosts.includes(host)),
    );
    return [code(name), codes(within.length > 0 ? within.map(([other]) => other) : hosts)];
  });
  return paragraphs(
    "## Host presets",
    "An entry of `tools.exec.allowedHosts` can be one of these. A command can upload to any host that it reaches, and " +
      "`storage.googleapis.com` has every Cloud Storage bucket.",
    table(["Preset", "Allows"], rows),
  );
}

export function configPage(): string {
  const tables = new Tables();
  const foreign: Foreign[] = [];
  const top = Object.entries(fromZod(configSchema).properties!);
  for (const [key, field] of top) if (field.foreign) foreign.push({ block: "the top", key, field });
  const keys = top.filter(([, field]) => !field.foreign).toSorted(([a], [b]) => a.localeCompare(b, "en"));
  const blocks = keys.filter(([, field]) => countFields(field) > 0 && !REPEATS_ANOTHER.test(field.description ?? ""));

  // The loop also takes what it adds. So a block that can stand in several places is listed at the outermost.
  const queue = [
    ...blocks.map(([key, schema]) => ({ key, name: key, title: `## ${key}`, schema })),
    ...Object.entries(CHANNEL_BLOCKS).map(([name, block]) => {
      return { key: "channels", name, title: `### Keys of ${name}`, schema: fromZod(block) };
    }),
  ];
  const sections: { key: string; text: string }[] = [];
  for (const { key, name, title, schema } of queue) {
    const block = name + objectsIn(schema)[0]!.step;
    const keyTable = tables.of(
      schema,
      { name, heading: title.replace(/^#+ /, "") },
      {
        title: block === name ? "Key" : `Key of ${code(block)}`,
        mayDiffer: true,
        setApart(inner, path) {
          queue.push({ key, name: `${block}.${path}`, title: `### ${code(`${block}.${path}`)}`, schema: inner });
          return `${block}.${path}`;
        },
        onForeign(path, field) {
          const names = path.split(".");
          foreign.push({ key: names.pop()!, block: [block, ...names].join("."), field });
        },
      },
    );
    sections.push({ key, text: paragraphs(title, sentence(schema.description), keyTable) });
  }

  const index = keys.map(([key, field]) => [
    blocks.some(([name]) => name === key) ? link(code(key), key) : code(key),
    typeOf(field, false),
    sentence(field.description?.split(/\.\s/)[0]),
  ]);
  return page(
    "Config reference",
    "the schemas in `packages/core/src/config` and the limits in `packages/core/src/kernel/limits.ts`",
    INTRO,
    table(["Key", "Type", "Holds"], index),
    `At the end are ${["Built-in providers", "Host presets", "OpenClaw's keys"].map((title) => link(title, title)).join(", ")}.`,
    ...blocks.flatMap(([name]) => sections.filter(({ key }) => key === name).map(({ text }) => text)),
    providersSection(),
    presetsSection(),
    "## OpenClaw's keys",
    "Muster knows these keys and ignores them, each with a warning.",
    foreignTable(foreign, "ignored"),
    "These are restrictions that Muster cannot enforce. Each is an error, since running without it would allow more than was meant.",
    foreignTable(foreign, "refused"),
  );
}
