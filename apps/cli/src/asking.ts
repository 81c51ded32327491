import { createInterface } from "node:readline";
import { type Answers, listOptions, type OnQuestion, readAnswer } from "@muster/client";
import { note } from "./terminal.ts";

const askAtTerminal: OnQuestion = async ({ questions }, { signal }) => {
  // Without `terminal`, the terminal itself edits the line, and Ctrl-C stays a signal.
  const input = createInterface({ input: process.stdin, terminal: false, signal });
  const lines = input[Symbol.asyncIterator]();
  const answers: Answers = {};
  try {
    for (const item of questions) {
      for (const line of [item.question, ...listOptions(item), "An empty line skips the question."]) note(line);
      const { value: typed = "" } = (await lines.next()) as { value?: string };
      signal.throwIfAborted();
      if (!typed.trim()) return null;
      answers[item.id] = readAnswer(item, typed);
    }
    return answers;
  } finally {
    input.close();
  }
};

/** Undefined where nobody is at a terminal, so that the agent does not ask. */
export function terminalAnswers(): OnQuestion | undefined {
  return process.stdin.isTTY && process.stderr.isTTY && !process.stdin.readableEnded ? askAtTerminal : undefined;
}
