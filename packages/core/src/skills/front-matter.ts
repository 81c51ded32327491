import JSON5 from "json5";
import { parse } from "yaml";
import { mayHoldNeeds } from "./needs.ts";

export interface SkillText {
  name: string | undefined;
  description: string;
  /** False if the skill asks not to be offered to the model. */
  offered: boolean;
  /** The keys that may say what it needs. A value is an Error if it says so and cannot be parsed. */
  front: Record<string, unknown>;
}

const MAX_NAME_CHARS = 128;
const MAX_DESCRIPTION_CHARS = 1024;
/** The parser's time grows faster than its input. */
const MAX_YAML_CHARS = 16_384;

function parseYaml(source: string): unknown {
  if (source.length > MAX_YAML_CHARS) throw new Error(`it is over ${MAX_YAML_CHARS} characters`);
  const indented = source.replaceAll(/^\t+/gm, (tabs) => "  ".repeat(tabs.length));
  const options = { schema: "failsafe", logLevel: "error", uniqueKeys: false, prettyErrors: false } as const;
  return (parse(`value: ${indented}`, options) as { value: unknown }).value;
}

/** Each top-level key's source. They are parsed apart, so that a slip in one costs no other. */
function fieldsOf(front: string): Map<string, string> {
  const margin = /^ *(?=[^\s#])/m.exec(front)?.[0].length ?? 0;
  const [, ...parts] = front.split(new RegExp(`^ {0,${margin}}["']?([a-z][\\w-]*)["']? *[:：]`, "im"));
  const fields = new Map<string, string>();
  for (let at = 0; at < parts.length; at += 2) fields.set(parts[at]?.toLowerCase() ?? "", parts[at + 1] ?? "");
  return fields;
}

function oneLine(text: string, maxChars: number): string {
  const line = text.replaceAll(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > maxChars ? `${line.slice(0, maxChars - 1).toWellFormed()}…` : line;
}

/** What YAML refuses, such as an unquoted colon, is taken as it is written. */
function textField(source = ""): string {
  try {
    const value = parseYaml(source);
    if (typeof value === "string") return value.trim();
  } catch {}
  return source
    .replaceAll(/^#.*/gm, "")
    .trim()
    .replace(/^(["'])(.*)\1$/s, "$2");
}

function structuredField(key: string, source: string): unknown {
  try {
    return JSON5.parse(source);
  } catch {}
  try {
    return parseYaml(source);
  } catch (error) {
    if (key !== "metadata") return source;
    return /openclaw|clawdbot|moltbot|clawdis|requires/i.test(source) ? error : undefined;
  }
}

function summaryOf(body: string): string {
  const paragraphs = body.replaceAll(/^#+ .*/gm, "").split(/\n[ \t]*\n/);
  return paragraphs.find((each) => /^[^`<|!=-]/.test(each.trim())) ?? /^#+ (.*)/m.exec(body)?.[1] ?? "";
}

/** What a copy from a chat or from a YAML file leaves before the front matter: a code fence, or a second marker. */
const STRAY_OPENING = /^(?:`{3,}\w*[ \t]*\n(?=---)|---[ \t]*\n(?=---[ \t]*\n(?:name|description|metadata):))/;

/** Front matter that is never closed ends at the first empty line. */
function splitFront(text: string): { front: string; body: string } {
  const start = text.replace(/^(\s|<!--.*?-->)*/s, "").replace(STRAY_OPENING, "");
  const opening = /^---+[ \t]*(?=\n)/.exec(start);
  if (!opening) return { front: "", body: start };
  const rest = start.slice(opening[0].length);
  const closing = /^(---+|\.\.\.)[ \t]*$/m.exec(rest) ?? /\n\n|$/.exec(rest);
  const end = closing?.index ?? 0;
  return { front: rest.slice(0, end), body: rest.slice(end + (closing?.[0].length ?? 0)) };
}

export function parseSkillText(text: string): SkillText {
  const { front, body } = splitFront(text);
  // Text that was copied from a page has no-break spaces, which YAML takes for letters.
  const fields = fieldsOf(front.replaceAll("\u00A0", " "));
  const description = textField(fields.get("description")) || textField(fields.get("title")) || summaryOf(body);
  return {
    name: oneLine(textField(fields.get("name")), MAX_NAME_CHARS) || undefined,
    description: oneLine(description, MAX_DESCRIPTION_CHARS),
    offered: !/^(true|yes|on|1)\.?$/i.test(textField(fields.get("disable-model-invocation"))),
    front: Object.fromEntries(
      [...fields].flatMap(([key, source]) => (mayHoldNeeds(key) ? [[key, structuredField(key, source)]] : [])),
    ),
  };
}
