// What the confined driver asks of an operating system.
import type { Owner } from "../files/workspace.ts";
import type { Program } from "../host/launcher/messages.ts";
import type { Programs } from "./programs.ts";

export interface CommandLimits {
  /** Threads count too. */
  processes: number;
  memoryBytes: number;
}

/** All that one command can reach. Paths are real, and are the same inside as on the host. */
export interface View {
  workspace: string;
  programs: Programs;
  readable: string[];
  writable: string[];
  /** Inside those: to be read and not changed. */
  covered: string[];
  /** Inside those: folders that can be written and not moved. */
  fixed: string[];
  /** Inside those: neither to be read nor changed. */
  hidden: string[];
  /** The session's own folders, on the host. */
  home: string;
  tmp: string;
  /** Whom the command runs as, if not the gateway's user. */
  user: Owner | undefined;
}

/** What a session's commands have in common, above all a network. */
export interface Jail extends Disposable {
  /** The variables that say where the command's own folders and the proxy are, given those that it would have had. */
  env(view: View, env: Record<string, string>): Record<string, string>;
  /** What runs this bash script with that view. The script, which holds the command's variables, is no argument. */
  program(view: View, script: string): Pick<Program, "argv" | "files">;
}

/** The socket to which the proxy's port leads, if there is one by now. */
export type ProxySocket = () => string | undefined;
