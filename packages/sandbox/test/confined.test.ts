import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe } from "vitest";
import { type ConfinedOptions, confinedSandbox, ConfinedSessions } from "../src/index.ts";
import { commandSuite } from "./command-suite.ts";
import { fileSuite } from "./file-suite.ts";
import type { Driver } from "./fixture.ts";

const root = mkdtempSync(join(tmpdir(), "muster-confined-"));
const sessions = new ConfinedSessions({ root, idleMs: () => 600_000 });
afterAll(() => {
  sessions.close();
  rmSync(root, { recursive: true });
});

const limits = { processes: 1024, memoryBytes: 4 * 2 ** 30 };
const driver =
  (own: Partial<ConfinedOptions> = {}): Driver =>
  (place) =>
    confinedSandbox(sessions, { ...place, share: "one", label: "one", limits, ...own });

describe("files", () => fileSuite(driver()));
describe("commands", { timeout: 30_000 }, () => commandSuite(driver()));
