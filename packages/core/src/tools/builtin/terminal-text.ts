/* oxlint-disable no-control-regex -- they are the subject */
const ANY_CODE = /[\x07\b\x0e\x0f\x1b]|\r(?!\n)/;
const TO_FIRST_COLUMN = /\x1b\[[01]?G/g;
/** ECMA-48: a control sequence, a string such as a title or a link, any other escape, or a bell or shift. */
const CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])|[\x07\x0e\x0f\x1b]/g;
/** An unfinished line is held up to this, in case it is drawn again. */
const HELD_CHARS = 64 * 1024;

function lastDrawing(line: string): string {
  const drawn = line.includes("\r") ? (line.split("\r").findLast(Boolean) ?? "") : line;
  const ending = line.endsWith("\r") ? "\r" : "";
  if (!drawn.includes("\b")) return drawn + ending;
  const shown: string[] = [];
  let column = 0;
  for (const character of drawn) {
    if (character === "\b") column = Math.max(0, column - 1);
    else shown[column++] = character;
  }
  return shown.join("") + ending;
}

/** Output without its terminal codes. Of a line that was drawn over, such as a progress bar, the last state is left. */
export function plainText(output: string): string {
  if (!ANY_CODE.test(output)) return output;
  const text = output.replace(TO_FIRST_COLUMN, "\r").replace(CODES, "");
  return text.split("\n").map(lastDrawing).join("\n").replace(/\r$/, "");
}

/** `plainText` for output that comes in pieces, which may end inside a code. */
export class PlainTextStream {
  #held = "";

  push(piece: string): string {
    const text = this.#held + piece;
    const end = piece.includes("\n") ? text.lastIndexOf("\n") + 1 : 0;
    this.#held = text.slice(end);
    if (this.#held.length <= HELD_CHARS) return plainText(text.slice(0, end));
    const code = text.lastIndexOf("\x1b");
    const open = text.length - code < HELD_CHARS / 4 && code >= end ? code : text.length;
    // The line so far may come to little, once all that was drawn over is gone.
    const line = plainText(text.slice(end, open)) + (text[open - 1] === "\r" ? "\r" : "");
    const long = line.length > HELD_CHARS / 2;
    this.#held = (long ? "" : line) + text.slice(open);
    return plainText(text.slice(0, end)) + (long ? line : "");
  }

  end(): string {
    return plainText(this.#held);
  }
}
