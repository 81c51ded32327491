// What Claude Code, Codex, Gemini CLI, OpenClaw, pi, Cursor and OpenCode call the workspace tools and their parameters.
// Names are compared as `foldName` leaves them. What has no equal here stays in the call, so that it is refused by name.
import { decoded, type Fields, foldName, isFields } from "./fit-value.ts";

export interface Dialect {
  /** The tool's names elsewhere, with spaces between. */
  names: string;
  /** Anthropic's text editor is one tool, and its `command` has this value where it means this tool. */
  editorCommand?: string;
  /** The parameters whose text is never decoded, however much it looks like JSON. */
  verbatim?: RegExp;
  translate(draft: Draft, calledAs: string): void;
}

const EDITOR = /^(strreplace(basededittool|editor))$/;

const FILE = "file_path absolute_path target_file file filename";
const FOLDER = "dir_path directory dir target_directory";

/** A call's arguments while they are being translated. */
class Draft {
  readonly fields: Map<string, unknown>;

  constructor(args: Fields) {
    this.fields = new Map(Object.entries(args));
  }

  /** Null counts as not given. */
  #find(names: string): [key: string, value: unknown][] {
    const wanted = names.split(" ").map(foldName);
    return [...this.fields].filter(([key, value]) => value !== null && wanted.includes(foldName(key)));
  }

  /** Moves a value to `name`, unless `convert` cannot read it or another is there: two values are no plain meaning. */
  move(names: string, name: string, convert = (value: unknown): unknown => value): this {
    for (const [key, given] of this.#find(`${name} ${names}`)) {
      const value = key === name ? undefined : convert(given);
      if (value === undefined || (this.fields.get(name) ?? value) !== value) continue;
      this.fields.delete(key);
      this.fields.set(name, value);
    }
    return this;
  }

  /** Takes out the keys whose value passes `test`, and says whether there was one. */
  take(names: string, test = (_value: unknown): boolean => true): boolean {
    const found = this.#find(names).filter(([, value]) => test(scalar(value)));
    for (const [key] of found) this.fields.delete(key);
    return found.length > 0;
  }

  change(name: string, change: (value: unknown) => unknown): void {
    if (this.fields.has(name)) this.fields.set(name, change(this.fields.get(name)));
  }
}

function scalar(value: unknown): unknown {
  return (typeof value === "string" ? decoded(value) : undefined) ?? value;
}

function ifNumber(convert: (value: number) => unknown): (value: unknown) => unknown {
  return (given) => {
    const value = scalar(given);
    return typeof value === "number" ? convert(value) : undefined;
  };
}

const isTrue = (value: unknown): boolean => value === true;
const isFalse = (value: unknown): boolean => value === false;

/** Claude Code and Codex count a bare `timeout` in milliseconds, pi and OpenClaw in seconds. From 1,000 to 5,000 it could be either. */
function timeoutSeconds(timeout: number): number | undefined {
  if (timeout < 1000) return timeout;
  return timeout >= 5000 && timeout % 1000 === 0 ? timeout / 1000 : undefined;
}

/** Codex gives a program and its arguments, as a rule a shell and a script. */
function scriptOf(command: unknown): unknown {
  if (!Array.isArray(command) || !command.every((word) => typeof word === "string")) return command;
  const [shell = "", flag = "", script] = command;
  if (command.length === 3 && /^(\/usr)?(\/bin\/)?bash$/.test(shell) && /^-l?c$/.test(flag)) return script;
  const quote = (word: string): string => (/^[\w./:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return command.map(quote).join(" ");
}

function editOf(draft: Draft): Draft {
  draft.take("expected_replacements", (count) => count === 1);
  return draft
    .move("old_string old_str", "oldText")
    .move("new_string new_str", "newText")
    .move("allow_multiple", "replaceAll");
}

function search(draft: Draft): void {
  draft.move(`${FOLDER} ${FILE}`, "path").move("head_limit max_results total_max_matches", "limit");
}

export const bashDialect: Dialect = {
  names:
    "shell shell_command exec_command container.exec run_shell_command run_terminal_cmd run_command execute_command execute_bash terminal",
  translate(draft, calledAs) {
    draft
      .move("cmd", "command")
      .move(`cwd working_directory ${FOLDER}`, "workdir")
      .move("run_in_background is_background", "background")
      .move(
        "timeout_ms",
        "timeoutSeconds",
        ifNumber((ms) => ms / 1000),
      )
      .move("timeout", "timeoutSeconds", ifNumber(calledAs === "exec" ? Number : timeoutSeconds));
    draft.change("command", scriptOf);
    draft.change("env", (env) => {
      const text = (value: unknown): unknown =>
        Number.isSafeInteger(value) || value === Boolean(value) ? String(value) : value;
      return isFields(env) ? Object.fromEntries(Object.entries(env).map(([name, value]) => [name, text(value)])) : env;
    });
    draft.take("justification yield_time_ms yield_ms max_output_tokens");
    draft.take("pty tty login elevated with_escalated_permissions dangerously_disable_sandbox", isFalse);
    draft.move("with_escalated_permissions dangerously_disable_sandbox", "elevated");
  },
};

export const processDialect: Dialect = {
  names: "bash_output kill_shell kill_bash write_stdin",
  translate(draft, calledAs) {
    draft.move("bash_id shell_id", "sessionId").move("chars", "data");
    draft.take("yield_time_ms max_output_tokens");
    if (calledAs === "process" || draft.fields.has("action")) return;
    draft.fields.set("action", calledAs.startsWith("kill") ? "kill" : draft.fields.get("data") ? "write" : "poll");
  },
};

export const readDialect: Dialect = {
  names: "read_file view view_file",
  editorCommand: "view",
  translate(draft) {
    const ranged = !draft.fields.has("offset") && !draft.fields.has("limit");
    draft.take("view_range", (range) => {
      if (!ranged || !Array.isArray(range) || range.length !== 2) return false;
      draft.fields.set("offset", range[0]);
      if (range[1] !== -1) draft.fields.set("end_line", range[1]);
      return true;
    });
    draft.move(FILE, "path").move("start_line line_start", "offset");
    // Gemini CLI counts from 0, and either way that is the start.
    draft.change("offset", (offset) => (scalar(offset) === 0 ? 1 : offset));
    const first = Number(draft.fields.get("offset") ?? 1);
    draft.move(
      "end_line line_end",
      "limit",
      ifNumber((last) => (last >= first ? last - first + 1 : undefined)),
    );
  },
};

export const writeDialect: Dialect = {
  names: "write_file write_to_file create_file file_write",
  editorCommand: "create",
  verbatim: /content|text/i,
  translate: (draft) => void draft.move(FILE, "path").move("contents file_text text", "content"),
};

export const editDialect: Dialect = {
  names: "edit_file file_edit multi_edit replace str_replace search_replace",
  editorCommand: "str_replace",
  translate(draft) {
    draft.take("instruction");
    editOf(draft).move(FILE, "path");
    if ((draft.fields.get("edits") ?? null) === null && draft.fields.has("oldText")) {
      const own = [...draft.fields].filter(([key]) => ["oldText", "newText", "replaceAll"].includes(key));
      for (const [key] of own) draft.fields.delete(key);
      draft.fields.set("edits", [Object.fromEntries(own)]);
    }
    const translated = (edit: unknown): unknown =>
      isFields(edit) ? Object.fromEntries(editOf(new Draft(edit)).fields) : edit;
    draft.change("edits", (edits) => [scalar(edits)].flat().map((edit) => translated(scalar(edit))));
  },
};

export const globDialect: Dialect = {
  names: "find glob_file_search",
  translate: (draft) => search(draft.move("glob_pattern glob", "pattern")),
};

export const grepDialect: Dialect = {
  names: "grep_search grep_files search_file_content",
  translate(draft) {
    search(draft.move("query regex", "pattern").move("include include_pattern file_pattern", "glob"));
    // Lines on both sides hold those that were asked for on one.
    let around = 0;
    if (draft.take("-A -B -C context", (lines) => typeof lines === "number" && (around = Math.max(around, lines)) >= 0))
      draft.fields.set("context", around);
    const [literal, anyCase] = ["literal fixed_strings", "-i ignore_case case_insensitive"];
    if (typeof draft.fields.get("pattern") !== "string") return;
    if (draft.take(literal, isTrue))
      draft.change("pattern", (text) => String(text).replace(/[\\.+*?()|[\]{}^$]/g, "\\$&"));
    if (draft.take(anyCase, isTrue) || draft.take("case_sensitive", isFalse))
      draft.change("pattern", (pattern) => `(?i)${String(pattern)}`);
    draft.take(`${literal} ${anyCase} multiline`, isFalse);
    draft.take("case_sensitive", isTrue);
    draft.take("-n");
    draft.take("output_mode", (mode) => mode === "content" || mode === "files_with_matches");
  },
};

/** Whether another harness means this dialect's tool by such a call. */
export function isCalled({ names, editorCommand }: Dialect, name: string, args: Fields): boolean {
  const folded = foldName(name);
  if (EDITOR.test(folded)) return editorCommand !== undefined && args.command === editorCommand;
  return names.split(" ").some((each) => foldName(each) === folded);
}

export function translate(dialect: Dialect | undefined, calledAs: string, args: Fields): Fields {
  if (!dialect) return args;
  const draft = new Draft(args);
  // These only tell a person what the call is for.
  draft.take("description explanation");
  if (EDITOR.test(foldName(calledAs))) draft.take("command");
  dialect.translate(draft, foldName(calledAs));
  return Object.fromEntries(draft.fields);
}

export const messageDialect: Dialect = {
  names: "send_file",
  translate(draft) {
    draft.move("path file_path media_url", "media").move("caption text", "message");
    draft.move("media_urls", "attachments", (all) =>
      Array.isArray(all) ? all.map((media: unknown) => ({ media })) : undefined,
    );
  },
};
