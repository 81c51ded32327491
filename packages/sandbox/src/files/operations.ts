import { stat } from "node:fs/promises";
import { MusterError } from "@muster/protocol";
import type { Sandbox } from "../sandbox.ts";
import { explain, hasCode } from "../system-error.ts";
import { MissingPath, nearPaths } from "./near-path.ts";
import { checkWrite, readFile, updateFile, writeFile } from "./read-write.ts";
import { glob, grep } from "./search.ts";
import { confine, type OpenWorkspace, type Workspace } from "./workspace.ts";

export function fileOperations(open: OpenWorkspace): Omit<Sandbox, "exec"> {
  return {
    read: (path, signal) => readFile(open, path, signal),
    write: (path, data) => writeFile(open, path, data),
    checkWrite: (path) => checkWrite(open, path),
    update: (path, maxBytes, change) => updateFile(open, path, maxBytes, change),
    glob: (request) => glob(open, request),
    grep: (request) => grep(open, request),
  };
}

export async function findWorkdir(workspace: Workspace, workdir: string): Promise<string> {
  const subject = `workdir ${workdir}`;
  try {
    const real = await confine(workspace, workdir);
    if ((await stat(workspace.onHost(real))).isDirectory()) return real;
    throw new MusterError("tool_error", `${subject} is not a folder`);
  } catch (error) {
    throw hasCode(error, "ENOENT")
      ? new MissingPath(subject, await nearPaths(workspace, workdir))
      : explain(error, subject);
  }
}
