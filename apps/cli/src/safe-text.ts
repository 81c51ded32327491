/* oxlint-disable no-control-regex */

// The last alternative takes any ESC that starts no known sequence, so none is left to start one.
const CONTROLS =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\r(?!\n)|[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;
const COLOUR = /^\x1b\[[\d;:]*m$/;
const INVISIBLE = /[\x7f-\x9f\u2800\p{Cf}\p{Default_Ignorable_Code_Point}]|[^\P{Z} ]/gu;
const UNFINISHED = /(?:\x1b(?:\[[0-?]{0,60}|[\]PX^_][^\x07\x1b\n]{0,2000}\x1b?)?|\r)$/;

/** Text that cannot drive a terminal. On one it keeps its colours, and cannot return to overwrite a line. */
export function safeText(text: string, terminal: boolean): string {
  return text.replace(CONTROLS, (found) => {
    if (found === "\r") return terminal ? "\n" : found;
    return terminal && COLOUR.test(found) ? found : "";
  });
}

/** Parts what can be cleaned now from a sequence that the next piece may finish. */
export function splitUnfinished(text: string): [ready: string, held: string] {
  const at = UNFINISHED.exec(text)?.index ?? text.length;
  return [text.slice(0, at), text.slice(at)];
}

/** For a cell or a notice, where text must not pass for a line of the CLI's own. */
export function oneLine(text: string): string {
  return safeText(text, false)
    .replace(/[\0\p{Bidi_Control}]/gu, "")
    .replace(/\s+/g, (space) => (/^ +$/.test(space) ? space : " "))
    .trimEnd();
}

/** Exact, with every invisible character escaped. */
export function safeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value ?? null, null, indent).replace(INVISIBLE, escape);
}

/** A line to be read before it is trusted. Only a tab is left as it is. */
export function visibly(line: string): string {
  return line.replace(INVISIBLE, escape).replace(/[\0-\x08\n-\x1f]/g, escape);
}

/** For what will run: no letter of another script, and no typographic quote or dash, can pass for a plain one. */
export function asciiJson(value: unknown): string {
  return JSON.stringify(value).replace(/[^ -~]/g, escape);
}

function escape(text: string): string {
  return text
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");
}
