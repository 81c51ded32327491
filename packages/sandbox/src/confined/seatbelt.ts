// macOS has no namespaces, so a profile says what the command may do among the host's own paths and ports.
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { findProgram } from "../host/exec.ts";
import { PROXY_PORT } from "../relay.ts";
import type { Jail, ProxySocket, View } from "./jail.ts";

const DEVICES = ["null", "zero", "random", "urandom", "stdin", "stdout", "stderr", "fd"].map((name) => `/dev/${name}`);

const quoted = (path: string): string => `"${path.replaceAll(/["\\]/g, "\\$&")}"`;

/** A rule with no paths would hold for every path. */
function rule(head: string, paths: string[], filter = "subpath"): string[] {
  return paths.length > 0 ? [`(${head} ${paths.map((path) => `(${filter} ${quoted(path)})`).join(" ")})`] : [];
}

/** Of the rules that match, the last holds. */
export function seatbeltProfile(view: View, proxyPort: number): string {
  const writable = [...view.writable, view.home, view.tmp];
  const own = [...view.readable, ...writable];
  const [inner, outer] = [true, false].map((inside) =>
    view.hidden.filter((path) => own.some((folder) => path.startsWith(`${folder}/`)) === inside),
  ) as [string[], string[]];
  return [
    "(version 1)",
    "(deny default)",
    "(allow process-exec process-fork sysctl-read file-read-metadata)",
    "(allow signal process-info* (target same-sandbox))",
    '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
    `(allow network-outbound (remote ip "localhost:${proxyPort}"))`,
    ...rule("allow file-read*", ["/"], "literal"),
    ...rule("allow file-read* file-write-data", DEVICES),
    ...rule("allow file-read* file-map-executable", view.programs.shown),
    ...rule("deny file-read* file-write*", outer),
    ...rule("allow file-read* file-map-executable", own),
    ...rule("allow file-write*", writable),
    ...rule("deny file-write*", view.covered),
    ...rule("deny file-write-unlink", view.fixed, "literal"),
    ...rule("deny file-read* file-write*", inner),
  ].join("\n");
}

export async function seatbeltJail(proxySocket: ProxySocket): Promise<Jail> {
  const server = createServer((client) => {
    const path = proxySocket();
    if (path) pipeline(client, connect(path), client, () => {});
    else client.destroy();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = server.address() as AddressInfo;
  const moved = ([name, value]: [string, string]): [string, string] => [
    name,
    /_proxy$/i.test(name) ? value.replace(`127.0.0.1:${PROXY_PORT}`, `127.0.0.1:${port}`) : value,
  ];
  return {
    [Symbol.dispose]: () => void server.close(),
    env: ({ home, tmp }, env) => ({ HOME: home, TMPDIR: tmp, ...Object.fromEntries(Object.entries(env).map(moved)) }),
    program: (view, script) => ({
      argv: [
        "/usr/bin/sandbox-exec",
        "-p",
        seatbeltProfile(view, port),
        findProgram("bash"),
        "-c",
        'eval "$(/bin/cat <&3)"',
      ],
      files: [{ data: Buffer.from(script) }],
    }),
  };
}
