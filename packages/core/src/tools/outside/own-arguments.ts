import { PLACEHOLDER } from "../../config/own-tool-schema.ts";

export type Params = Record<string, unknown>;

export interface ValueSchema {
  enum?: unknown[];
  const?: unknown;
  pattern?: string;
  items?: ValueSchema;
}

export interface Arguments {
  argv: string[];
  /** By parameter, why its value cannot be passed. */
  faults: Map<string, string>;
}

/** A pattern such as `^[a-z-]+$` lets `--all` through by accident, so only one that opens with the dash counts. */
const OPENS_WITH_DASH = /^\^(?:\((?:\?:)?)*\\?-/;

function mayBeOption(schema: ValueSchema = {}): boolean {
  if (schema.items) return mayBeOption(schema.items);
  return schema.enum !== undefined || schema.const !== undefined || OPENS_WITH_DASH.test(schema.pattern ?? "");
}

/** An argument is left out if a parameter in it is absent, and repeated for each item of the first list in it. */
export function buildArguments(command: string[], schemas: Record<string, ValueSchema>, params: Params): Arguments {
  const faults = new Map<string, string>();

  function fill(template: string, values: Params): string {
    let ahead = 0;
    return template.replace(PLACEHOLDER, (written, name: string | undefined, offset: number) => {
      if (name === undefined) return "{";
      const value = values[name];
      const text = typeof value === "string" ? value : JSON.stringify(value);
      if (text.includes("\0")) faults.set(name, "cannot contain a NUL character");
      if (offset === ahead && text.startsWith("-") && !mayBeOption(schemas[name]))
        faults.set(name, "cannot start with -, which the program would take for an option");
      // After an empty value, the next one still opens the argument.
      if (offset === ahead && text === "") ahead += written.length;
      return text;
    });
  }

  const argv = command.flatMap((template) => {
    const names = Array.from(template.matchAll(PLACEHOLDER)).flatMap(([, name]) => name ?? []);
    if (names.some((name) => !Object.hasOwn(params, name) || params[name] === undefined)) return [];
    const list = names.find((name) => Array.isArray(params[name]));
    if (list === undefined) return [fill(template, params)];
    return (params[list] as unknown[]).map((item) => fill(template, { ...params, [list]: item }));
  });
  return { argv, faults };
}
