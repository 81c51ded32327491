// An image may hold nothing but a shell, so the relay runs on the gateway's own Node, which is lent with its libraries.
import { basename, dirname } from "node:path";
import { PROXY_PORT, relay } from "../relay.ts";
import type { Mount } from "./layout.ts";

const LENT = "/.muster/node";

export interface LentRelay {
  mounts: Mount[];
  /** It prints a line once it listens, and ends with its input. */
  command: string[];
}

let libraries: string[] | undefined;

function loadedLibraries(): string[] {
  // A report would otherwise look up the name of every socket's peer.
  const report = Object.assign(process.report, { excludeNetwork: true }).getReport() as { sharedObjects: string[] };
  return report.sharedObjects.filter((path) => path.startsWith("/") && /\.so[.\d]*$/.test(path));
}

/** Null where Node is built for another system than the container's. */
export function lentRelay(socket: string): LentRelay | null {
  if (process.platform !== "linux") return null;
  libraries ??= loadedLibraries();
  const files = new Map([...libraries.map((path) => [basename(path), path] as const), ["node", process.execPath]]);
  const loader = files.keys().find((name) => name.startsWith("ld-"));
  const script = `(${relay.toString()})(process.argv[1]).listen(${PROXY_PORT}, "127.0.0.1", () => console.log("ready"));
process.stdin.on("end", process.exit).resume();`;
  return {
    mounts: [
      ...Array.from(files, ([name, source]) => ({ source, target: `${LENT}/${name}`, readOnly: true })),
      { source: dirname(socket), target: dirname(socket), readOnly: true },
    ],
    command: [
      ...(loader ? [`${LENT}/${loader}`, "--library-path", LENT] : []),
      `${LENT}/node`,
      "--v8-pool-size=1",
      "--max-semi-space-size=1",
      "-e",
      script,
      socket,
    ],
  };
}
