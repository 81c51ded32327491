import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const entryPoints = {
  main: "apps/cli/src/main.ts",
  subprocess: "packages/runtime/src/rpc/subprocess.ts",
  launcher: "packages/sandbox/src/host/launcher/launcher.ts",
  thread: "packages/core/src/thread.ts",
};

const { outputFiles } = await build({
  entryPoints,
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node24",
  // Names stay, so that a stack trace can be read.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  // The first five are found, or find files, at run time, so an install needs them. The rest are optional native add-ons.
  external: [
    "@grpc/grpc-js",
    "@vscode/ripgrep",
    "playwright-core",
    "sharp",
    "tinypool",
    "pg-native",
    "bufferutil",
    "utf-8-validate",
    "cpu-features",
    "*/sshcrypto.node",
  ],
  // ssh2, under dockerode, reads this as it loads.
  define: { __dirname: "import.meta.dirname" },
  // Bundled CommonJS packages require Node's own modules.
  banner: {
    js: `import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);`,
  },
  logLevel: "warning",
  write: false,
}).catch(() => process.exit(1));

// A running gateway loads its chunks on first use. So old chunks, which are named by content, are left to
// prune-chunks.mjs; each file appears whole; and the entries come last.
const isEntry = (file) => Object.keys(entryPoints).some((name) => file.path.endsWith(`/${name}.js`));
mkdirSync("dist", { recursive: true });
for (const file of outputFiles.toSorted((a, b) => isEntry(a) - isEntry(b))) {
  if (!isEntry(file) && existsSync(file.path)) continue;
  writeFileSync(`${file.path}.${process.pid}`, file.contents);
  renameSync(`${file.path}.${process.pid}`, file.path);
}

// The package gets this build's files, and none of the old chunks. Pruning goes by this list too.
writeFileSync("dist/.npmignore", ["*", ...outputFiles.map((file) => `!${basename(file.path)}`)].join("\n"));
