import { readFileSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { type Api, withGateway } from "./connect.ts";
import { Failure } from "./failure.ts";
import { printJson } from "./terminal.ts";

export interface Paging {
  limit?: number;
  cursor?: string;
}

/** A command's description. Its parent's help lists it by the first paragraph alone. */
export function helpText(...paragraphs: string[]): string {
  return paragraphs.join("\n\n");
}

export function withJson(command: Command): Command {
  return command.option("--json", "print JSON, for scripts");
}

/** Makes a command of one question to the gateway. `ask` gets the command's arguments, and then its options. */
export function answers<Inputs extends unknown[], Answer>(
  command: Command,
  ask: (api: Api, ...inputs: Inputs) => Promise<Answer>,
  show: (answer: Answer) => void,
): void {
  withJson(command).action(async () => {
    const { json, ...options } = command.opts();
    const inputs = [...command.processedArgs, options] as Inputs;
    const answer = await withGateway(({ api }) => ask(api, ...inputs));
    (json ? printJson : show)(answer);
  });
}

/** `list` is what its noun does when no verb is given. */
export function listOf(noun: Command, description: string): Command {
  return noun.command("list", { isDefault: true }).description(description);
}

export function paged(command: Command): Command {
  return command
    .option("--limit <n>", "how many; 50 by default, at most 200", wholeNumber)
    .option("--cursor <cursor>", "go on from an earlier page");
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

const UNIT_MS = { m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A date, a time, or an age such as `2h`. A time with no zone is local, and a bare date starts at 00:00 UTC. */
export function moment(text: string): string {
  const [, count, unit] = /^(\d{1,5})([mhd])$/.exec(text) ?? [];
  const written = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN;
  const at = unit ? Date.now() - Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS] : written;
  if (Number.isNaN(at)) throw new InvalidArgumentError("Expected a date such as 2027-01-31, a time, or 30m, 2h or 7d.");
  return new Date(at).toISOString();
}

/** A repeated option adds to the list. */
export function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").flatMap((each) => each.trim() || [])];
}

/** A repeated option adds an entry. */
export function namedValue(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Expected name=value.");
  return { ...earlier, [name]: value };
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`Expected JSON: ${(error as Error).message}`);
  }
}

export function jsonObject(text: string): Record<string, unknown> {
  const value = parseJson(text === "-" ? readText("-") : text);
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Record<string, unknown>;
  throw new InvalidArgumentError("Expected a JSON object.");
}

/** `-` is stdin. Windows PowerShell saves what is redirected as UTF-16, with a byte order mark. */
export function readText(file: string): string {
  try {
    const bytes = readFileSync(file === "-" ? 0 : file);
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8";
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    throw new Failure(`Cannot read ${file === "-" ? "stdin" : file}: ${(error as Error).message}`);
  }
}
