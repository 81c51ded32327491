import { isAbsolute, join, normalize } from "node:path";
import { hostSandbox, type Sandbox } from "@muster/sandbox";
import type { AgentConfig } from "../kernel/config.ts";
import type { App } from "../kernel/context.ts";
import { pathIn, sharedFolders } from "../skills/shared.ts";
import type { Confinement } from "./confinement.ts";
import { hiddenFrom } from "./task-folder.ts";

/** Lets confined commands read and run them. */
export function lendingSkills(app: App, agent: AgentConfig, confinement: Confinement): Confinement {
  const folders = sharedFolders(app, agent).map(({ folder }) => folder);
  return { ...confinement, readable: [...(confinement.readable ?? []), ...folders] };
}

/** Lets file tools read the skills that lie outside the workspace, at the paths where commands have them. */
export function withSharedSkills(app: App, agent: AgentConfig, sandboxed: boolean, sandbox: Sandbox): Sandbox {
  function find(written: string): { files: Sandbox; root: string; path: string } | null {
    // What is in the workspace goes by the workspace's rules.
    if (!isAbsolute(written) || (!sandboxed && pathIn(agent.workspace, normalize(written)))) return null;
    for (const { folder, mount } of sharedFolders(app, agent)) {
      const root = sandboxed ? mount : folder;
      const path = pathIn(root, normalize(written));
      if (!path) continue;
      return {
        root,
        path,
        files: hostSandbox({ workspace: folder, protectedPaths: hiddenFrom(app, agent.configured ?? agent) }),
      };
    }
    return null;
  }
  return {
    ...sandbox,
    read(path, signal) {
      const at = find(path);
      return at ? at.files.read(at.path, signal) : sandbox.read(path, signal);
    },
    async *glob(request) {
      const at = find(request.path);
      if (!at) return yield* sandbox.glob(request);
      for await (const found of at.files.glob({ ...request, path: at.path })) yield join(at.root, found);
    },
    async *grep(request) {
      const at = find(request.path);
      if (!at) return yield* sandbox.grep(request);
      for await (const match of at.files.grep({ ...request, path: at.path }))
        yield { ...match, path: join(at.root, match.path) };
    },
  };
}
