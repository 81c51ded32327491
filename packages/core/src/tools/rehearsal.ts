import type { Sandbox } from "@muster/sandbox";

const WITHHELD = new Error("The change was withheld");

/** For a dry run: a sandbox that refuses whatever `sandbox` would, and that changes no file and runs no command. */
export function rehearsal(sandbox: Sandbox): Sandbox {
  return {
    read: (path, signal) => sandbox.read(path, signal),
    glob: (request) => sandbox.glob(request),
    grep: (request) => sandbox.grep(request),
    checkWrite: (path) => sandbox.checkWrite(path),
    write: (path) => sandbox.checkWrite(path),
    exec: (request) => sandbox.exec({ ...request, command: ["true"], env: {} }),
    async update(path, maxBytes, change) {
      try {
        await sandbox.update(path, maxBytes, async (before) => {
          await change(before);
          throw WITHHELD;
        });
      } catch (error) {
        if (error !== WITHHELD) throw error;
      }
      await sandbox.checkWrite(path);
    },
  };
}
