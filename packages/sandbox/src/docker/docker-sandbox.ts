import { guardWrites } from "../files/guard.ts";
import { fileOperations, findWorkdir } from "../files/operations.ts";
import { type Workspace, WORKSPACE_MOUNT } from "../files/workspace.ts";
import type { Sandbox } from "../sandbox.ts";
import { within } from "../within.ts";
import { type Box, RIPGREP } from "./box.ts";
import { CONTAINER_HOME } from "./container-options.ts";
import { causeOf, unavailable } from "./engine.ts";
import { type DockerOptions, type Layout, layoutOf } from "./layout.ts";

/** A box is not idle until every lease on it is disposed of. */
export type Lease = Disposable & { box: Box };

/** Every operation needs the container, so that none works while commands would not. */
export function dockerSandbox(options: DockerOptions, lease: (layout: Layout) => Lease): Sandbox {
  async function open(layout: Layout, signal?: AbortSignal, withRelay = false): Promise<Workspace> {
    signal?.throwIfAborted();
    using stack = new DisposableStack();
    const { box } = stack.use(lease(layout));
    const report = (line: string): void => options.onProgress?.(line);
    box.progressListeners.add(report);
    stack.defer(() => box.progressListeners.delete(report));
    const starting = box.container();
    await within(Infinity, starting, signal);
    signal?.throwIfAborted();
    const container = await starting;
    if (box.scratch) await options.onScratch?.(box.scratch.name);
    if (withRelay && box.relay) {
      // Most commands need no network, and still run.
      await container
        .keepRelay(box.relay.command)
        .catch((error: unknown) =>
          report(`The sandbox has no network, as its relay did not start (${causeOf(error)})`),
        );
    }
    const held = stack.move();
    return {
      root: WORKSPACE_MOUNT,
      home: CONTAINER_HOME,
      protectedPaths: box.files.inside([...layout.exposed, ...layout.withheld]),
      withheld: box.files.inside(layout.withheld),
      owner: box.owner,
      destination: (path) => box.files.destination(path, options.workspace),
      onHost: (path) => box.files.onHost(path),
      hold: (path, purpose) => box.files.hold(path, purpose),
      ripgrep: async () => RIPGREP,
      exec: (request) => container.exec(request),
      [Symbol.dispose]: () => held.dispose(),
    };
  }

  return {
    ...fileOperations(async (signal) => {
      const workspace = await open(await layoutOf(options), signal);
      // No program on the host reads a scratch folder, and a read-only workspace refuses by itself.
      return options.access === "rw" ? guardWrites(workspace, options.locked) : workspace;
    }),
    async exec(request) {
      const layout = await layoutOf(options);
      // Covering them with mounts would not do: a cover falls off when its file is replaced, as an editor does.
      if (layout.exposed.length > 0) {
        throw unavailable(
          "The sandbox runs no commands in this workspace, because it holds the gateway's own files. Move the gateway's home and config out of it, or give the agent another workspace.",
        );
      }
      using workspace = await open(layout, request.signal, true);
      return await workspace.exec({ ...request, workdir: await findWorkdir(workspace, request.workdir) });
    },
  };
}
