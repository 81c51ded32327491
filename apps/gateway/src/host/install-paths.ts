import { readFileSync } from "node:fs";
import { join } from "node:path";

// The bundle is flat, one folder below the package's root.
const root = join(import.meta.dirname, import.meta.url.endsWith(".ts") ? "../../../.." : "..");

export const version: string = JSON.parse(readFileSync(join(root, "package.json"), "utf8")).version;
export const launcher: string = join(root, "bin/muster.mjs");
export const bundleDir: string = join(root, "dist");
export const migrationsDir: string = join(root, "prisma/migrations");
export const dashboardDir: string = join(root, "apps/dashboard/out");
