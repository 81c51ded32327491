import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { exec, root } from "./exec.mjs";

const folder = join(root, "apps/dashboard");

await exec("next", ["build"], { cwd: folder, env: { NODE_ENV: "production" } });

// Nearly all of a chunk runs as it loads. Told so, V8 compiles it on another thread while it downloads.
for (const file of globSync("out/_next/static/chunks/*.js", { cwd: folder })) {
  writeFileSync(join(folder, file), `//# allFunctionsCalledOnLoad\n${readFileSync(join(folder, file), "utf8")}`);
}

// The gateway sends these to a browser that takes them. Browsers ask for Brotli only over HTTPS.
for (const file of globSync("out/_next/static/**/*.{js,css}", { cwd: folder })) {
  writeFileSync(join(folder, `${file}.gz`), gzipSync(readFileSync(join(folder, file)), { level: 9 }));
}
