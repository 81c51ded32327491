// No browser runs here: a script stands in for Chromium, writes down its arguments and exits.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { invoke } from "../support/access.ts";
import { startGateway } from "../support/index.ts";

const gateway = await startGateway();
afterAll(() => gateway.stop());

test("Chromium is started with autofill, its background traffic and its own network off", async () => {
  const executablePath = join(gateway.home, "chromium.sh");
  await writeFile(executablePath, `#!/bin/sh\nprintf '%s\\n' "$@" > "$0.args"\nexit 1\n`, { mode: 0o700 });
  await gateway.client.api.config.patch.mutate({ patch: { browser: { executablePath } } });

  const { error } = await invoke(gateway, { tool: "canvas.snapshot" });
  expect(error).toMatchObject({ type: "unavailable", rule: "browser.executablePath" });
  expect((await readFile(`${executablePath}.args`, "utf8")).split("\n")).toEqual(
    expect.arrayContaining([
      "--autofill-server-url=about:blank",
      "--disable-auto-reload",
      // These come from Playwright, and a new version of it could drop them.
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--proxy-server=socks5://nowhere.invalid",
      "--proxy-bypass-list=<-loopback>",
      "--disable-quic",
    ]),
  );
});
