/** Bytes to read, a hold on a real path that is still no link, or the program's stderr once more. */
export type PassedFile = { data: Buffer } | { path: string } | "stderr";

export interface Program {
  /** The program and its arguments. */
  argv: string[];
  cwd: string;
  /** All of its environment. */
  env: Record<string, string | undefined>;
  /** One `NAME=value` of that environment, unique to the command. */
  marker: string;
  takesInput: boolean;
  /** Its descriptors from 3 on. */
  files?: PassedFile[];
}

/** From the gateway to the launcher. */
export type Order =
  | { type: "start"; program: Program }
  /** The next waits for `taken`. Null closes the input. */
  | { type: "input"; chunk: Buffer | null }
  | { type: "kill" };

export type Ending =
  /** The exit code is null if the command was killed on an order. */
  | { type: "ended"; exitCode: number | null }
  | { type: "failed"; message: string; code?: string | undefined; errno?: number | undefined };

/** From the launcher to the gateway. An ending is the last. */
export type Report =
  | { type: "started"; pid: number }
  | { type: "output"; stream: "stdout" | "stderr"; chunk: Buffer }
  | { type: "taken" }
  | Ending;

/** On the channel, with the number of the command that it is about. */
export type Addressed<Message> = [slot: number, message: Message];
