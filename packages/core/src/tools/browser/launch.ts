import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { inheritedEnv, MusterError } from "@muster/protocol";
import type { Browser } from "playwright-core";
import type { App } from "../../kernel/context.ts";
import { logFailure } from "../../kernel/failures.ts";
import { browserTrust } from "./authorities.ts";

const PROGRAMS = [
  "chromium",
  "chromium-browser",
  "google-chrome",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/** Chromium resolves no name, its default proxy's included. So only a context with a proxy of its own has a network. */
const NO_NETWORK = [
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--proxy-server=socks5://nowhere.invalid",
  "--proxy-bypass-list=<-loopback>",
  "--disable-quic",
  // Chromium reads the first, and its headless shell the second.
  "--webrtc-ip-handling-policy=disable_non_proxied_udp",
  "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
];

/** Beside Playwright's own switches. Autofill would describe each form that it sees to Google. */
const NOTHING_UNASKED = ["--disable-auto-reload", "--autofill-server-url=about:blank"];

const rule = "browser.executablePath";

/** Chromium is driven through a pipe and exits when that closes, so it ends with the gateway, however that ends. */
export async function launchChromium(app: App): Promise<Browser> {
  const executablePath = await findChromium(app);
  const { chromium } = await import("playwright-core");
  const env = { ...inheritedEnv(app.env), ...(await browserTrust(app)), PATH: await pathWithoutOpeners(app) };
  const launch = (chromiumSandbox: boolean): Promise<Browser> =>
    chromium.launch({
      executablePath,
      chromiumSandbox,
      args: [...NO_NETWORK, ...NOTHING_UNASKED, "--disable-gpu"],
      env,
      timeout: 60_000,
      // The gateway drains on these, and its runs still need their pages.
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
  const withoutSandbox = (why: string): Promise<Browser> => {
    app.log.warn(`Chromium runs without its own sandbox, because ${why}.`);
    return launch(false);
  };
  try {
    if (process.getuid?.() === 0) return await withoutSandbox("the gateway runs as root");
    return await launch(true).catch((error: Error) => {
      if (!/sandboxing failed|No usable sandbox|Failed to move to new namespace/.test(error.message)) throw error;
      return withoutSandbox("this system does not let it make one");
    });
  } catch (error) {
    logFailure(app, "Chromium did not start", error);
    throw new MusterError("unavailable", "Chromium did not start. The gateway's log has the cause.", { rule });
  }
}

/** Chromium hands a `mailto:` link to the desktop without asking. These stand in for the programs that it calls. */
async function pathWithoutOpeners(app: App): Promise<string> {
  const folder = join(app.homePath, "browser");
  await mkdir(folder, { recursive: true });
  for (const name of ["xdg-email", "xdg-open"]) await writeFile(join(folder, name), "#!/bin/sh\n", { mode: 0o700 });
  return [folder, app.env.PATH].filter(Boolean).join(delimiter);
}

async function findChromium(app: App): Promise<string> {
  const { default: which } = await import("which");
  const { executablePath } = app.config.current.browser;
  for (const program of executablePath ? [executablePath] : PROGRAMS) {
    const found = await which(program, { path: app.env.PATH, nothrow: true });
    if (found) return found;
  }
  const message = executablePath
    ? `There is no program at ${executablePath} (${rule}).`
    : `Chromium is not on the gateway's PATH. Install it, or set ${rule}.`;
  throw new MusterError("unavailable", message, { rule });
}
