import type { TextBlock } from "@muster/protocol";

/** A note for the model that the asker is told too. */
export function notice(text: string): TextBlock[] {
  return [{ type: "text", text: `[${text}]`, notice: true }];
}

export function leftOut(why: string): TextBlock[] {
  return notice(`An attachment was left out: ${why}.`);
}
