import { MusterError } from "@muster/protocol";
import { MissingPath, type Sandbox } from "@muster/sandbox";
import { ATTACHED_PATHS, attachedPath, findAttached } from "../files/attached.ts";
import { readChunks, readWhole } from "../files/store.ts";
import type { Ctx, SessionActor } from "../kernel/context.ts";

/**
 * Lets tools find the files that came with the session's messages. They are read from the store, so that nobody else
 * finds them in the workspace. A command needs a real file, so one that it names is first written where this work writes.
 */
export function withAttachedFiles({ app, actor }: Ctx<SessionActor>, sandbox: Sandbox): Sandbox {
  async function isThere(path: string, signal: AbortSignal): Promise<boolean> {
    try {
      for await (const _chunk of sandbox.read(path, signal)) break;
      return true;
    } catch (error) {
      if (error instanceof MissingPath) return false;
      throw error;
    }
  }

  return {
    ...sandbox,

    async *read(path, signal) {
      const [, id, name] = path.matchAll(ATTACHED_PATHS).next().value ?? [];
      const file = id && name && path.endsWith(`${id}/${name}`) && (await findAttached(app, actor.sessionKey, id));
      // A command may have changed its copy.
      yield* file && !(await isThere(path, signal)) ? readChunks(app, file) : sandbox.read(path, signal);
    },

    async exec(request) {
      const named = [request.command].flat().join(" ").matchAll(ATTACHED_PATHS);
      for (const [id, name] of new Map(named.map(([, each = "", as]) => [each, as]))) {
        const file = await findAttached(app, actor.sessionKey, id);
        if (!file) continue;
        const path = attachedPath({ fileId: id, name: name ?? file.name });
        try {
          if (!(await isThere(path, request.signal))) await sandbox.write(path, await readWhole(app, file));
        } catch (error) {
          if (!(error instanceof MusterError)) throw error;
          request.onOutput(
            "stderr",
            Buffer.from(`${path} could not be put within a command's reach: ${error.message}\n`),
          );
        }
      }
      return sandbox.exec(request);
    },
  };
}
