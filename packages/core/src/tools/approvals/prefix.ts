// A standing approval such as `kubectl get *`. It is judged on the command as bash will read it, not on its text.
import { MusterError } from "@muster/protocol";
import type { CommandArgument, WordPart } from "unbash";

/** Parsing is on the event loop. A longer command is asked about. */
const MAX_COMMAND_CHARS = 16_384;

interface ShellWord {
  value: string;
  /** The shell passes `value` on as it is. Otherwise the word is a file pattern or starts at a home folder. */
  exact: boolean;
}

function isText(part: WordPart): boolean {
  if (part.type === "DoubleQuoted") return part.parts.every(isText);
  return part.type === "Literal" || part.type === "SingleQuoted";
}

function toWord(word: CommandArgument): ShellWord | null {
  if (word.type !== "Word") return null;
  const parts = word.parts ?? [];
  const isPattern = (part: WordPart): boolean => part.type === "Glob" && (part.parts ?? []).every(isText);
  if (!parts.every((part) => isText(part) || isPattern(part))) return null;
  return { value: word.value, exact: parts.every(isText) && !word.text.includes("~") };
}

/** The words of one program's call. Null if the script holds anything else, such as a pipe, a redirect or a `$`. */
async function wordsOf(script: string): Promise<ShellWord[] | null> {
  // Parsers differ most over control characters, and no ordinary call has one.
  if (script.length > MAX_COMMAND_CHARS || /\p{Cc}/u.test(script.replace(/\n$/, ""))) return null;
  const { parse } = await import("unbash");
  const parsed = parse(script);
  const [statement, ...others] = parsed.commands;
  if (!statement || statement.background || others.length > 0) return null;
  const { command } = statement;
  if (command.type !== "Command" || !command.name || command.prefix.length + command.redirects.length > 0) return null;
  const words = [command.name, ...command.args].map(toWord);
  // Words are parsed on first use, so their errors are known only now.
  return !parsed.errors?.length && words.every((word) => word !== null) ? words : null;
}

/** The words that a command must start with. Throws if the prefix is not plain words and a final `*`. */
export async function parsePrefix(prefix: string): Promise<string[]> {
  const words = prefix.endsWith(" *") ? await wordsOf(prefix.slice(0, -2)) : null;
  if (words?.every(({ exact }) => exact)) return words.map(({ value }) => value);
  throw new MusterError(
    "invalid_request",
    'prefix: write a program and its first arguments, and then *, as in "kubectl get *". It cannot hold another *, a ~, a variable, a pipe or a redirect.',
  );
}

export async function startsWithPrefix(command: string, prefixes: string[]): Promise<boolean> {
  const words = prefixes.length > 0 ? await wordsOf(command) : null;
  if (!words) return false;
  const starts = await Promise.all(prefixes.map(parsePrefix));
  return starts.some((start) => start.every((value, at) => words[at]?.exact && words[at].value === value));
}
