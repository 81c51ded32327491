import { defineConfig } from "@playwright/test";
import { findHeadlessShell } from "./scripts/chromium.mjs";

export default defineConfig({
  testDir: "e2e/browser",
  testMatch: "*.spec.ts",
  workers: 2,
  timeout: 90_000,
  expect: { timeout: 20_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: process.env.CI ? [["list"], ["./scripts/no-skips-reporter.mjs"]] : "list",
  use: {
    launchOptions: { executablePath: findHeadlessShell(), args: ["--disable-gpu", "--disable-quic"] },
    screenshot: "only-on-failure",
  },
});
