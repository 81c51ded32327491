import type { Answers, Question } from "@muster/protocol";
import { errorOf } from "./errors.ts";
import { type CallOptions, type Link, retrying } from "./link.ts";
import { pause } from "./pause.ts";

/** Gives the answers by each question's id, or null to decline. `signal` aborts once no answer is wanted any more. */
export type OnQuestion = (
  question: Question,
  info: { signal: AbortSignal },
) => Answers | null | Promise<Answers | null>;

const LOOK_MS = 2000;

/** Answers a task's questions until `stop`. The signal aborts with the caller's, and with the error if answering fails. */
export function answering(
  link: Link,
  taskId: string,
  onQuestion: OnQuestion | undefined,
  options: CallOptions,
): { signal: AbortSignal; stop(): void } {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, options.signal ?? over.signal]);
  if (onQuestion) serve(link, taskId, onQuestion, signal).catch((error: unknown) => over.abort(error));
  return { signal, stop: () => over.abort() };
}

async function serve(link: Link, taskId: string, onQuestion: OnQuestion, signal: AbortSignal): Promise<never> {
  const { list, answer } = link.api.questions;
  const pending = async (timeoutSeconds: number): Promise<Question[]> =>
    (await retrying(link, { signal }, (call) => list.query({ taskId, status: "pending", timeoutSeconds }, call))).items;
  const send = (id: string, answers: Answers | null): Promise<unknown> =>
    retrying(link, { signal }, (call) => answer.mutate({ id, answers }, call)).catch((error: unknown) => {
      // It expired, or somebody else was quicker.
      if (!["conflict", "not_found"].includes(errorOf(error).type)) throw error;
    });

  for (;;) {
    const question = (await pending(25)).at(-1);
    if (!question) continue;
    const closed = new AbortController();
    const wanted = AbortSignal.any([signal, closed.signal]);
    const untilClosed = async (): Promise<void> => {
      do await pause(LOOK_MS, wanted);
      while (!wanted.aborted && (await pending(0)).some(({ id }) => id === question.id));
    };
    const reply = async (): Promise<unknown> => {
      try {
        return await send(question.id, await onQuestion(question, { signal: wanted }));
      } catch (error) {
        // The run must not wait for a program that has failed.
        if (!wanted.aborted) await send(question.id, null);
        throw error;
      }
    };
    await Promise.race([reply(), untilClosed()]).finally(() => closed.abort());
  }
}
