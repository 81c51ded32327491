import { parseArgs } from "node:util";

export interface Options {
  groups: string[];
  /** Undefined without `--peers`, and empty for all of them. */
  peers: string[] | undefined;
  /** For the gateway under test. */
  nodeOptions: string | undefined;
}

export function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

export function requireKnown(what: string, chosen: string[], known: string[]): void {
  const unknown = chosen.find((name) => !known.includes(name));
  if (unknown !== undefined) refuse(`There is no ${what} "${unknown}". Choose from: ${known.join(", ")}.`);
}

export function readOptions(): Options {
  try {
    const { values, positionals } = parseArgs({
      // parseArgs has no option whose value may be left out.
      args: process.argv.slice(2).map((arg) => (arg === "--peers" ? "--peers=" : arg)),
      options: { peers: { type: "string" }, quick: { type: "boolean" }, "node-options": { type: "string" } },
      allowPositionals: true,
    });
    const peers = values.peers?.toLowerCase().split(",").filter(Boolean);
    return { groups: positionals, peers, nodeOptions: values["node-options"] };
  } catch (error) {
    return refuse((error as Error).message);
  }
}
