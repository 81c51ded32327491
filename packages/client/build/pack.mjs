// Packs the client into the folder that the argument names, or the current one. The workspace's manifest points at the
// sources, and npm cannot swap `exports` while it packs, so the package is put together in a folder of its own.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, posix, resolve } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "../../..");
const destination = resolve(process.env.INIT_CWD ?? ".", process.argv[2] ?? ".");
const readJson = (path) => JSON.parse(readFileSync(join(root, path), "utf8"));

// tRPC's client needs @trpc/server, where it keeps the code that both ends share.
const DEPENDENCIES = ["@trpc/client", "@trpc/server", "eventsource-parser", "ws", "zod"];
const ENTRY = "packages/client/src/index.ts";
const WORKSPACES = {
  "@muster/protocol": "packages/protocol/src/index.ts",
  "@muster/gateway": "apps/gateway/src/trpc/router.ts",
};
const PUBLIC = /^(packages\/(client|protocol)\/src\/|apps\/gateway\/src\/trpc\/(router|errors)\.ts$)/;

const scratch = mkdtempSync(join(tmpdir(), "muster-client-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));
const [emitted, staged] = [join(scratch, "emitted"), join(scratch, "package")];

function emitDeclarations() {
  const compilerOptions = {
    noEmit: false,
    noCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    rootDir: root,
    outDir: emitted,
    typeRoots: [join(root, "node_modules/@types")],
  };
  const files = [ENTRY, ...Object.values(WORKSPACES)].map((file) => join(root, file));
  const config = { extends: join(root, "tsconfig.base.json"), compilerOptions, files };
  writeFileSync(join(scratch, "tsconfig.json"), JSON.stringify(config));
  execFileSync(join(root, "node_modules/.bin/tsc"), ["-p", scratch], { stdio: ["ignore", 2, 2] });
}

const shipped = new Set();

/** Copies a file's declarations and all that they import. The router's context, which is the server, is left behind. */
function ship(source) {
  if (shipped.has(source)) return;
  shipped.add(source);
  const file = source.replace(/\.ts$/, ".d.ts");
  const folder = posix.dirname(source);
  const text = readFileSync(join(emitted, file), "utf8")
    .replace('import("./procedure.ts").Connection', "object")
    .replaceAll(/(?<=\bfrom "|\bimport\(")[^"]+/g, (name) => {
      if (DEPENDENCIES.some((each) => `${name}/`.startsWith(`${each}/`))) return name;
      const imported = WORKSPACES[name] ?? (name.startsWith(".") ? posix.join(folder, name) : name);
      if (!PUBLIC.test(imported))
        throw new Error(`The types of ${source} use ${name}. Move that type to the protocol.`);
      ship(imported);
      return `./${posix.relative(folder, imported).replace(/\.ts$/, ".js")}`;
    });
  mkdirSync(dirname(join(staged, "types", file)), { recursive: true });
  writeFileSync(join(staged, "types", file), text);
}

emitDeclarations();
ship(ENTRY);
await build({
  absWorkingDir: root,
  entryPoints: [ENTRY, "packages/client/src/node.ts"],
  outdir: staged,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "neutral",
  target: "es2022",
  external: DEPENDENCIES,
});

const { name, version, description } = readJson("packages/client/package.json");
const { license, devDependencies } = readJson("package.json");
const manifest = {
  name,
  version,
  description,
  license,
  type: "module",
  sideEffects: false,
  engines: { node: ">=20.3" },
  exports: { types: `./types/${ENTRY.replace(/\.ts$/, ".d.ts")}`, node: "./node.js", default: "./index.js" },
  dependencies: Object.fromEntries(DEPENDENCIES.map((each) => [each, devDependencies[each]])),
};
writeFileSync(join(staged, "package.json"), JSON.stringify(manifest, null, 2));
cpSync(join(root, "LICENSE"), join(staged, "LICENSE"));
// The other pages are not in the package, so a link to one becomes its place in the repository.
const manual = readFileSync(join(root, "docs/reference/client.md"), "utf8").replaceAll(
  /\[([^\]]+)\]\((?!\w+:)([^)#]+)[^)]*\)/g,
  (_link, label, page) => `${label} (\`${posix.join("docs/reference", page)}\` in Muster's repository)`,
);
writeFileSync(join(staged, "README.md"), manual);
mkdirSync(destination, { recursive: true });
const packed = execFileSync("npm", ["pack", "--silent", "--pack-destination", destination], { cwd: staged });
console.log(join(destination, String(packed).trim()));
