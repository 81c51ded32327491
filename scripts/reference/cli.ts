import type { Command, Option } from "commander";
import { EXIT } from "../../apps/cli/src/failure.ts";
import { createProgram } from "../../apps/cli/src/program.ts";
import type { Compiler } from "./compiler.ts";
import { code, codes, link, page, paragraphs, prose, sentence, table } from "./markdown.ts";

const nameOf = (command: Command): string => (command.parent ? `${nameOf(command.parent)} ` : "") + command.name();
const summaryOf = (command: Command): string => sentence(command.summary());
/** The intro explains it once. */
const isJson = (option: Option): boolean => option.description === "print JSON, for scripts";

function meaningOf({ description, argChoices, defaultValue }: Option): string {
  const choices = argChoices && `One of ${codes(argChoices)}.`;
  const fallback = ["string", "number"].includes(typeof defaultValue) && `By default, ${code(String(defaultValue))}.`;
  return [sentence(description), choices, fallback].filter(Boolean).join(" ");
}

function commandSection(command: Command, level: string): string {
  const options = command.options.filter((option) => !option.hidden && !isJson(option));
  const usage = [
    nameOf(command),
    ...command.registeredArguments.map((each) => {
      const name = `${each.name()}${each.variadic ? "..." : ""}`;
      return each.required ? `<${name}>` : `[${name}]`;
    }),
    ...options.filter((option) => option.mandatory).map((option) => option.flags.replace(/^-\w, /, "")),
    ...(options.some((option) => !option.mandatory) ? ["[options]"] : []),
    ...(command.options.some(isJson) ? ["[--json]"] : []),
  ];
  const rows = [
    ...command.registeredArguments
      .filter((each) => each.description)
      .map((each) => [code(each.name()), sentence(each.description)]),
    ...options.map((option) => [code(option.flags), meaningOf(option)]),
  ];
  const [, ...rest] = command.description().split("\n\n");
  const aliases = command.aliases().map((alias) => `It is also spelled ${code(alias)}.`);
  return paragraphs(
    `${level} ${nameOf(command)}`,
    [summaryOf(command), ...aliases].join(" "),
    (command.commands.length === 0 || usage.length > 1) && `\`\`\`sh\n${usage.join(" ")}\n\`\`\``,
    table(["Option", "Meaning"], rows),
    ...rest.map((text) => prose(text)),
    ...command.commands.map((verb) => commandSection(verb, `${level}#`)),
  );
}

export function cliPage(compiler: Compiler): string {
  const program = createProgram();
  const exits = compiler.typeOfExport("apps/cli/src/failure.ts", "EXIT");
  const index = program.commands.map((command) => [
    link(code(command.name()), nameOf(command)),
    summaryOf(command),
    command.commands.map((verb) => link(verb.name(), nameOf(verb))).join(", "),
  ]);
  const exitRows = Object.entries(EXIT).map(([name, exit]) => [
    `${exit}`,
    sentence(compiler.docOf(exits.getProperty(name))),
  ]);
  return page(
    "Command reference",
    "the commands' own help, in `apps/cli/src`",
    ...program
      .description()
      .split("\n\n")
      .slice(1)
      .map((text) => prose(text)),
    table(["Command", "Is for", "Verbs"], index),
    "## Exit codes",
    table(["Code", "Meaning"], [["0", "Success."], ...exitRows]),
    ...program.commands.map((command) => commandSection(command, "##")),
  );
}
