import { taskTools } from "../../apps/gateway/src/mcp/task-tools.ts";
import { TOOLS } from "../../packages/core/src/tools/registry.ts";
import { SEARCH_TOOLS } from "../../packages/core/src/tools/search/search-tools.ts";
import type { Tool } from "../../packages/core/src/tools/tool.ts";
import type { Compiler } from "./compiler.ts";
import { Tables } from "./fields.ts";
import { code, codes, link, page, paragraphs, prose, table } from "./markdown.ts";
import { fromZod, type Schema, withDocs } from "./schema.ts";
import { Types } from "./types.ts";

const TRAITS: [name: string, meaning: string, has: (tool: Tool) => unknown][] = [
  ["everyday", "A model always has its schema. It finds other tools with `tool_search`.", (tool) => tool.everyday],
  ["parallel", "Its calls only look, so those of one reply run at once.", (tool) => tool.parallel],
  ["off until named", "No profile or wide pattern gives it. An allow list must name it.", (tool) => tool.offUntilNamed],
  [
    "outside the sandbox",
    "A sandboxed session has it only if `tools.sandbox.tools` names it.",
    (tool) => tool.reachesHost,
  ],
  ["not for guests", "Work for a guest or a group never has it.", (tool) => tool.notFor?.includes("guests")],
  ["not incognito", "An incognito session never has it.", (tool) => tool.notFor?.includes("incognito")],
  [
    "not for sub-agents",
    "A sub-agent has it only if `tools.subagents.tools` names it.",
    (tool) => tool.notFor?.includes("subagents"),
  ],
];

const INTRO = `Each tool's entry begins with what a model is told of it. A result has text for the model and \`details\` for
programs, where \`?\` marks a field that may be absent. A model sees \`.\` in a name as \`_\`. A name such as
\`limits.commandSeconds\` is a [setting](config.md#limits). A task with an \`outputSchema\` for an object also has
\`structured_output\`, whose parameters are that schema.`;

const linksTo = (tools: Tool[]): string => tools.map(({ name }) => link(code(name), name)).join(", ");

function membersTable(title: string, tools: Tool[], namesOf: (tool: Tool) => readonly string[] | undefined): string {
  const names = [...new Set(tools.flatMap((tool) => namesOf(tool) ?? []))].toSorted();
  const rows = names.map((name) => [code(name), linksTo(tools.filter((tool) => namesOf(tool)?.includes(name)))]);
  return table([title, "Tools"], rows);
}

const groupsOf = (tool: Tool): string[] => tool.groups?.map((group) => `group:${group}`) ?? [];

function factsOf(tool: Tool): string {
  const facts = {
    Groups: codes(groupsOf(tool)),
    Profiles: tool.isSignpost || tool.offUntilNamed ? "" : codes([...(tool.profiles ?? []), "full"]),
    Traits: TRAITS.flatMap(([name, , has]) => (has(tool) ? name : [])).join(", "),
    "In a rule, also": codes([...(tool.aliases ?? []), ...(tool.family ? [tool.family] : [])]),
    "In a call, also": codes([...(tool.aliases ?? []), ...(tool.dialect?.names.split(" ") ?? [])]),
  };
  return Object.entries(facts)
    .flatMap(([title, text]) => (text ? `- ${title}: ${text}` : []))
    .join("\n");
}

export function toolsPage(compiler: Compiler): string {
  const sources = compiler.tools("builtin", "search");
  const types = new Types(compiler, { keepsNames: false });
  const [parameterTables, detailTables] = [new Tables(), new Tables()];
  const tools = [...TOOLS.values(), ...SEARCH_TOOLS];

  const sections = tools.map((tool) => {
    const { name, doc, parameters, details } = sources.find((source) => source.name === tool.name)!;
    const place = { name, heading: name };
    return paragraphs(
      `## ${name}`,
      `> ${prose(tool.description)}`,
      factsOf(tool),
      parameterTables.of(withDocs(fromZod(tool.parameters), types.schemaOf(parameters)), place, { title: "Parameter" }),
      prose(doc),
      detailTables.of(types.anyOf(details), place, {
        title: "In `details`",
        lead: "Its `details` have",
        isAnswer: true,
      }),
    );
  });
  return page(
    "Tool reference",
    "the tools in `packages/core/src/tools` and `apps/gateway/src/mcp`",
    INTRO,
    linksTo(tools),
    "## Groups and profiles",
    "A rule can name a group in place of its tools. `group:plugins` is every tool that is not built in.",
    membersTable("Group", tools, groupsOf),
    "A profile is the set of tools to start from. `full`, the default, has all of them, your own included.",
    membersTable("Profile", tools, (tool) => tool.profiles),
    "## Traits",
    table(
      ["Trait", "Meaning", "Tools"],
      TRAITS.map(([name, meaning, has]) => [name, meaning, linksTo(tools.filter(has))]),
    ),
    ...sections,
    "## For MCP clients",
    "At `/mcp`, an admin's or an operator's key also has these tools. Each returns the task's `taskId`, `status`, `result` and `error`, among other fields, as text and as `structuredContent`.",
    ...taskTools.flatMap(({ info: { name, description, inputSchema } }) => [
      `### ${name}`,
      `> ${prose(description)}`,
      parameterTables.of(inputSchema as Schema, { name, heading: name }, { title: "Parameter" }),
    ]),
  );
}
