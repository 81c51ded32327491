// A model with nothing to say says NO_REPLY. "No reply." is an answer, as to "Did she write back?".
import type { AssistantMessage } from "./messages.ts";
import { type Parted, partReasoning, trimReply } from "./reasoning.ts";

const OPENING = String.raw`[*_\x60"'“‘«[(<]{0,4}`;
const CLOSING = String.raw`[*_\x60"'”’»\])>.!…。]{0,6}`;
const TOKEN = String.raw`${OPENING}(?:[Nn][Oo]\\?_(?:REPLY|[Rr]eply)|NO[ -]?REPLY)${CLOSING}`;
/** Where a line or a sentence begins. After a colon, the token is what the line before speaks of. */
const APART = String.raw`(?<=[^:\s]\s*\n|[.!?。] +)`;
const ALONE = new RegExp(`^${TOKEN}$`);
const FIRST = new RegExp(String.raw`^(?:${TOKEN}[ \t\r]*\n\s*)+`);
/** Beside other text, a token in backticks or quotes is only quoted. */
const LAST = new RegExp(String.raw`${APART}[*[]{0,2}NO\\?_REPLY[*\].!]{0,3}$`);
const MAY_BE_ALONE = new RegExp(String.raw`^${OPENING}(?:n(?:o\\?[_ -]?(?:r(?:e(?:p(?:ly?)?)?)?)?)?)?${CLOSING}$`, "i");
const MAY_BE_LAST = new RegExp(String.raw`${APART}[*[]{0,2}(?:N(?:O\\?(?:_(?:R(?:E(?:PL?)?)?)?)?)?)?$`);
const TAIL = 64;

export function isSilence(text: string): boolean {
  const parted = partReasoning(text);
  return parted.answer !== "" && withoutToken(parted) === "";
}

/** What the asker gets of a reply, on every face: no reasoning, and no token of silence before, after or in place of it. */
export function spokenOf(text: string): string {
  return withoutToken(partReasoning(text));
}

/** What a message's text deltas add up to. They run its blocks together. */
export function streamedText({ content }: AssistantMessage): string {
  return spokenOf(content.map((block) => (block.type === "text" ? block.text : "")).join(""));
}

/** Of an answer that is not `whole` yet, an end that may become the token is left out too. */
export function withoutToken({ answer, endsInCode }: Parted, whole = true): string {
  let text = answer.slice(FIRST.exec(answer)?.[0].length);
  const cut = (pattern: RegExp): boolean => {
    const length = endsInCode ? 0 : (pattern.exec(text.slice(-TAIL))?.[0].length ?? 0);
    if (length > 0) text = text.slice(0, -length).trimEnd();
    return length > 0;
  };
  if (!whole) cut(MAY_BE_LAST);
  while (cut(LAST));
  return (whole ? ALONE : MAY_BE_ALONE).test(text) ? "" : trimReply(text);
}
