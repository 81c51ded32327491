import { basename } from "node:path";
import type { AssistantMessage, Message } from "@muster/protocol";
import { isForModel } from "../transcript.ts";
import type { LoopRequest } from "../types.ts";
import { answerCalls } from "./answer-calls.ts";
import { Draft } from "./draft.ts";
import { ProgramProcess } from "./program-process.ts";
import { type Program, ProgramFault } from "./types.ts";

export interface RunningProgram {
  child: ProgramProcess;
  /** What a model may see, ending where it is the program's turn. */
  transcript: Message[];
  draft: Draft;
}

const CAUSE_CHARS = 1000;
const STDERR_CHARS = 2000;
const SHORTEST_SECRET = 8;

/** The program's variables may be credentials, which a failing program often prints. */
function describeFault(program: Program, fault: ProgramFault, stderr: string): string {
  const secrets = Object.values(program.env).filter((value) => value.length >= SHORTEST_SECRET);
  const mask = (text: string): string => secrets.reduce((safe, secret) => safe.replaceAll(secret, "[redacted]"), text);
  const cause = `The agent's program (${basename(program.command)}) ${mask(fault.message).slice(0, CAUSE_CHARS)}`;
  const tail = mask(stderr).trim().slice(-STDERR_CHARS);
  return (tail ? `${cause}\nIts stderr ended with:\n${tail}` : cause).toWellFormed();
}

/**
 * Answers open calls, then starts the program for `converse`, which returns the last message if there is one to store.
 * The program is dead before that is stored. Its faults become an error message; what a hook throws is thrown.
 */
export async function supervise(
  request: LoopRequest,
  program: Program,
  abortGraceMs: number,
  converse: (running: RunningProgram) => Promise<AssistantMessage | undefined>,
): Promise<void> {
  const { signal } = request;
  const transcript = request.messages.filter(isForModel);
  if (!(await answerCalls(request, transcript))) return;

  const draft = new Draft(request);
  let child: ProgramProcess | undefined;
  let grace: NodeJS.Timeout | undefined;
  const onAbort = (): void => void (grace = setTimeout(() => child?.kill("was cancelled"), abortGraceMs));
  signal.addEventListener("abort", onAbort);
  let last: AssistantMessage | ProgramFault | undefined;
  try {
    child = await ProgramProcess.start(program, request.silenceMs);
    if (!signal.aborted) last = await converse({ child, transcript, draft });
  } catch (error) {
    if (!(error instanceof ProgramFault)) throw error;
    last = error;
  } finally {
    signal.removeEventListener("abort", onAbort);
    clearTimeout(grace);
    await child?.close();
  }

  if (last instanceof ProgramFault) {
    const error = describeFault(program, last, child?.stderr ?? "");
    last = { role: "assistant", content: draft.take(), stopReason: "error", error };
  }
  if (last && !signal.aborted) await request.onAssistant(last);
}
