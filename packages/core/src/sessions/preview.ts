// What a list shows of a session's transcript. It is stored with the session's events, in the same statement.
import { type EventBody, isFinal } from "@muster/protocol";

const TITLE_CHARS = 80;
const LINE_CHARS = 160;
/** A chat command, which says nothing of what the session is about. */
const COMMAND = /^\/[\w@]+(\s+\S+)?$/;

function oneLine(redacted: string, most: number): string {
  const line = redacted
    .trimStart()
    .slice(0, 4 * most)
    .replaceAll(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return line.length > most ? `${line.slice(0, most - 1).toWellFormed()}…` : line.toWellFormed();
}

/** From the first task that the events accept or start. A task's title is redacted, and empty if it is incognito. */
export function titleIn(events: EventBody[]): string | null {
  for (const event of events) {
    if (event.type !== "task" || isFinal(event.task.status) || COMMAND.test(event.task.title)) continue;
    return oneLine(event.task.title.split("\n", 1)[0] ?? "", TITLE_CHARS) || null;
  }
  return null;
}

export function lastLineOf(redacted: string): string | null {
  return oneLine(redacted, LINE_CHARS) || null;
}
