// The driver that runs the host's own programs inside the operating system's sandbox.
import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { coversOf } from "../docker/covers.ts";
import { makeFolder } from "../docker/held-folder.ts";
import { findWorkdir } from "../files/operations.ts";
import { contains, type Owner, type Workspace } from "../files/workspace.ts";
import { hostSandbox, openWorkspace } from "../host/host-sandbox.ts";
import { layeredSandbox } from "../host/layered-sandbox.ts";
import type { HostOptions } from "../host/workspace.ts";
import type { ExecRequest, ExecResult, Sandbox } from "../sandbox.ts";
import { guarding } from "./guarded-files.ts";
import type { CommandLimits, View } from "./jail.ts";
import { isPrivileged } from "./namespaces.ts";
import { look, programsOn, realPathOf } from "./programs.ts";
import { run } from "./run.ts";
import { type SessionOptions, Sessions } from "./sessions.ts";

export interface ConfinedOptions extends HostOptions, SessionOptions {
  /** With it the workspace is read-only, and this is written in its place, as in `layeredSandbox`. */
  layer?: { folder: string; approved: boolean } | undefined;
  /** More folders for commands to read. */
  readable?: string[] | undefined;
  /** Folders that commands must not see, even if they lie among the machine's programs. The workspace may be in one. */
  unseen?: string[];
  /** The programs on it are shown, besides those on the gateway's own. It must not be a caller's. */
  searchPath?: string | undefined;
  limits: CommandLimits;
}

const real = (paths: string[]): string[] => paths.flatMap((path) => realPathOf(path) ?? []);

/** Root with no capabilities could not write another user's workspace, so there a command runs as that user. */
function userFor(workspace: string): Owner | undefined {
  const stats = isPrivileged() ? look(realPathOf(workspace) ?? workspace) : undefined;
  return stats?.uid ? { uid: stats.uid, gid: stats.gid } : undefined;
}

/** What must be read-only for `locked` to hold in `folder`. Null if that takes all of it. */
async function lockedIn(folder: string, { workspace, locked = [], layer }: ConfinedOptions): Promise<string[] | null> {
  const paths = locked
    .map((path) => relative(layer?.folder ?? workspace, resolve(workspace, path)))
    .filter((path) => path.split("/")[0] !== "..");
  if (paths.length === 0) return [];
  return (await coversOf(folder, paths, await stat(folder)))?.map(({ source }) => source) ?? null;
}

/** File operations are the host's, at the same paths. `exec` needs `whyNotConfined` to have found nothing. */
export function confinedSandbox(sessions: Sessions, options: ConfinedOptions): Sandbox {
  const { layer, limits, egress } = options;
  const owner = userFor(options.workspace);

  async function runIn(
    workspace: Workspace,
    request: ExecRequest,
    given: Partial<View>,
    within: SessionOptions = options,
  ): Promise<ExecResult> {
    const { root } = workspace;
    const unseen = real(options.unseen ?? []).filter((path) => !contains(root, path));
    const untrusted = [options.workspace, root, ...unseen];
    const programs = programsOn(`${process.env.PATH}:${options.searchPath ?? ""}`, untrusted);
    // A workspace can lie among the programs, as under /usr/local. Its private files are then still its own.
    const secret = programs.secret.filter(
      (path) => ![root, ...(given.writable ?? [])].some((own) => contains(own, path)),
    );
    using session = await sessions.lease(within, owner);
    const view: View = {
      workspace: root,
      programs,
      writable: [],
      covered: [],
      fixed: [],
      hidden: [...secret, ...unseen, ...workspace.protectedPaths],
      home: session.home,
      tmp: session.tmp,
      user: owner,
      ...given,
      readable: [root, ...real([...(options.readable ?? []), ...(given.readable ?? [])])],
    };
    return await run(session.jail, view, limits, request);
  }

  /** On the host, a search could be led out of the workspace by a command that swaps a folder for a link. */
  const search: Sandbox["exec"] = async (request) => {
    const [program = "", ...args] = request.command;
    const readable = real([program, ...(layer ? [layer.folder] : [])]);
    return runIn(
      await openWorkspace(options),
      { ...request, command: [readable[0] ?? program, ...args] },
      { readable },
      // It writes nothing and has no network, so it needs nothing of the session's.
      { share: `searches by ${owner?.uid}`, label: "" },
    );
  };

  async function exec(request: ExecRequest): Promise<ExecResult> {
    request.signal.throwIfAborted();
    const workspace = await openWorkspace(options);
    if (layer) for (const folder of [dirname(layer.folder), layer.folder]) await makeFolder(folder, owner);
    const written = layer ? await openWorkspace({ workspace: layer.folder }) : workspace;
    const startsInLayer = layer && contains(layer.folder, request.workdir);
    const workdir = await findWorkdir(startsInLayer ? written : workspace, request.workdir);
    const locked = (await lockedIn(written.root, options)) ?? [written.root];
    const given = { readable: egress ? [dirname(egress.socket)] : [], writable: [written.root] };
    const note = "Set aside, as programs on the host would act on it unasked";
    return guarding(
      { ...written, throwaway: options.throwaway },
      ({ covered, fixed }) =>
        runIn(workspace, { ...request, workdir }, { ...given, covered: [...locked, ...covered.keys()], fixed }),
      (names) => request.onOutput("stderr", Buffer.from(`\n[${note}: ${names.join(", ")}]\n`)),
    );
  }

  const files = { ...options, owner, search };
  return { ...(layer ? layeredSandbox({ ...files, ...layer }) : hostSandbox(files)), exec };
}

/** Confines one command for real. Null if that works, and otherwise what went wrong. */
export async function whyNotConfined(): Promise<string | null> {
  const root = await mkdtemp(join(tmpdir(), "muster-probe-"));
  const sessions = new Sessions({ root: join(root, "sessions"), idleMs: () => 0 });
  try {
    const limits = { processes: 1024, memoryBytes: 2 ** 30 };
    const sandbox = confinedSandbox(sessions, { workspace: join(root, "workspace"), share: "", label: "", limits });
    const { signal } = new AbortController();
    const request = { command: "echo >made", workdir: ".", env: {}, timeoutMs: 30_000, signal, onOutput() {} };
    const { exitCode } = await sandbox.exec(request);
    return exitCode === 0 ? null : `a trial command ended with ${exitCode ?? "a timeout"}`;
  } catch (error) {
    return error instanceof Error ? error.message : String(error);
  } finally {
    sessions.close();
    await rm(root, { recursive: true, force: true });
  }
}
