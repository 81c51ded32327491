import type { LoopRequest } from "../types.ts";

/** A program that runs on the host, as the gateway's user. */
export interface Program {
  command: string;
  args: string[];
  /** All that it gets, beside PATH, HOME, the locale and the time zone. */
  env: Record<string, string>;
  cwd: string;
}

export interface AcpRequest extends LoopRequest {
  /** The folder to work in, if not the one that the program starts in. */
  workspace?: string;
  /** Several may be pending at once, and one may still be when the program fails and the run ends. */
  requestPermission(ask: { title: string; kind: string | null; input: unknown }): Promise<boolean>;
}

/** Something the program did wrong, worded to follow its name. It fails the run and nothing else. */
export class ProgramFault extends Error {}
