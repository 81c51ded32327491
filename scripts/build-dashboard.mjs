import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { exec, root } from "./exec.mjs";

const folder = join(root, "apps/dashboard");

await exec("next", ["build"], { cwd: folder, env: { NODE_ENV: "production" } });

// The gateway sends these to a browser that takes them. Browsers ask for Brotli only over HTTPS.
for (const file of globSync("out/_next/static/**/*.{js,css}", { cwd: folder })) {
  writeFileSync(join(folder, `${file}.gz`), gzipSync(readFileSync(join(folder, file)), { level: 9 }));
}
