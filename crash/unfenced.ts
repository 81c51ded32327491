import { mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

const ROOT = join(import.meta.dirname, "..");

/** The lines that stop a gateway from working on a task that is no longer its own. */
const FENCES = [
  ["kernel/transaction.ts", '.where("lease", "=", task.lease)'],
  ["tasks/holds.ts", "if (task.lease !== held.lease) throw LEASE_LOST;"],
  ["tasks/holds.ts", "this.#controller.abort(reason);"],
] as const;

/** Builds the gateway without its fences, in a temporary folder. `env` makes the launcher start that build. */
export async function buildUnfenced(): Promise<{ env: NodeJS.ProcessEnv } & AsyncDisposable> {
  const sources = new Map<string, string>();
  for (const [file, fence] of FENCES) {
    const path = join(ROOT, "packages/core/src", file);
    const source = sources.get(path) ?? (await readFile(path, "utf8"));
    if (!source.includes(fence)) throw new Error(`${file} no longer has the line: ${fence}`);
    sources.set(path, source.replace(fence, ""));
  }
  const folder = await mkdtemp(join(tmpdir(), "muster-unfenced-"));
  for (const name of ["package.json", "node_modules", "prisma", "apps"])
    await symlink(join(ROOT, name), join(folder, name));
  await build({
    entryPoints: {
      main: join(ROOT, "apps/cli/src/main.ts"),
      launcher: join(ROOT, "packages/sandbox/src/host/launcher/launcher.ts"),
    },
    outdir: join(folder, "dist"),
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node24",
    plugins: [
      {
        name: "unfence",
        setup(bundler) {
          bundler.onResolve({ filter: /^[^./]/ }, ({ path }) =>
            path.startsWith("@muster/") ? null : { external: true },
          );
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
            const contents = sources.get(path);
            return contents ? { contents, loader: "ts" } : null;
          });
        },
      },
    ],
  });

  const [real, mutant] = [ROOT, folder].map((root) => JSON.stringify(pathToFileURL(join(root, "dist/main.js")).href));
  const redirect = join(folder, "redirect.mjs");
  await writeFile(
    redirect,
    `import { registerHooks } from "node:module";
    registerHooks({ resolve: (name, context, next) => next(name === ${real} ? ${mutant} : name, context) });`,
  );
  return {
    env: { NODE_OPTIONS: `--import=${pathToFileURL(redirect).href}` },
    [Symbol.asyncDispose]: () => rm(folder, { recursive: true, force: true }),
  };
}
