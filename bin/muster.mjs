#!/usr/bin/env node
import { existsSync } from "node:fs";
import module from "node:module";

const cli = new URL("../dist/main.js", import.meta.url);

if (!existsSync(cli)) {
  console.error("Muster is not built yet. Run: npm run build");
  process.exit(1);
}

async function main() {
  module.enableCompileCache?.();
  await import(cli.href);
}

// Only the commands that load the server need a newer Node. The rest are clients, and run on 20.3 as it is.
const [noun, verb] = process.argv.slice(2);
const loadsServer = (noun === "gateway" && verb !== "status") || noun === "backup" || noun === "restore";
const runsHere = !loadsServer && parseInt(process.versions.node) >= 20 && AbortSignal.any;
await (runsHere ? main() : (await import("./modern-node.mjs")).onModernNode(main));
