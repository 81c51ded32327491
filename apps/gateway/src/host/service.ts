import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { shellWord } from "@muster/protocol";
import { HOME_FILES, writePrivate } from "./home.ts";
import { launcher } from "./install-paths.ts";
import { environmentFile, launchdPlist, type Service, systemdUnit } from "./service-files.ts";
import { readSettings } from "./settings.ts";
import { StartError } from "./start-error.ts";

export interface ServiceOptions {
  for?: "systemd" | "launchd";
  /** A service of the user's own, even for root. */
  user?: boolean;
  /** The names of more variables to keep. */
  env?: string[];
  force?: boolean;
}

/** What a gateway reads by itself. The CLI's own address and key are not among them. */
const KEPT =
  /^(?:PATH|LANG|TZ|MUSTER_(?!URL$|KEY$|NEW_SECRET$)\w+|(?:ANTHROPIC|OPENAI|OPENROUTER|GEMINI|OTEL|DOCKER)_\w+|\w+_API_KEY|PGSSL\w+|(?:HTTPS?|NO)_PROXY|(?:https?|no)_proxy|NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA)$/;

function serviceOf(env: NodeJS.ProcessEnv, more: string[]): Service {
  const { home, configPath } = readSettings(env);
  const unset = more.find((name) => !/^\w+$/.test(name) || env[name] === undefined);
  if (unset !== undefined) throw new StartError(`--env takes a variable's name, and this shell has no ${unset}.`);
  const kept = Object.entries(env).filter(([name, value]) => value && (KEPT.test(name) || more.includes(name)));
  const paths = { HOME: homedir(), MUSTER_HOME: home, ...(configPath && { MUSTER_CONFIG: configPath }) };
  return {
    command: [process.execPath, launcher, "gateway", "run"],
    home,
    env: { ...(Object.fromEntries(kept) as Record<string, string>), ...paths },
  };
}

/** Writes a service that runs the gateway as this shell would, and starts nothing. Returns what to tell the user. */
export function installService(env: NodeJS.ProcessEnv, options: ServiceOptions): string[] {
  const service = serviceOf(env, options.env ?? []);
  const isLaunchd = (options.for ?? (process.platform === "darwin" ? "launchd" : "systemd")) === "launchd";
  const forUser = options.user === true || process.getuid?.() !== 0;
  const units = forUser
    ? join(env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd/user")
    : "/etc/systemd/system";
  const agents = forUser ? join(homedir(), "Library/LaunchAgents") : "/Library/LaunchDaemons";
  const file = isLaunchd ? join(agents, "muster.gateway.plist") : join(units, "muster.service");
  const envFile = isLaunchd ? file : join(service.home, HOME_FILES.service);
  const taken = [file, envFile].find((each) => existsSync(each));
  if (taken && !options.force)
    throw new StartError(`${taken} exists. To replace it, and its variables with this shell's, add: --force`);

  mkdirSync(service.home, { recursive: true, mode: 0o700 });
  mkdirSync(dirname(file), { recursive: true });
  const log = join(service.home, "gateway.log");
  if (!isLaunchd) writeFileSync(file, systemdUnit(service, envFile, forUser));
  writePrivate(envFile, isLaunchd ? launchdPlist(service, log) : environmentFile(service));

  const [systemctl, journalctl] = ["systemctl", "journalctl"].map((name) => (forUser ? `${name} --user` : name));
  const steps = isLaunchd
    ? [
        `To start it: launchctl bootstrap ${forUser ? `gui/${process.getuid?.()}` : "system"} ${shellWord(file)}`,
        `To read its log: tail -f ${shellWord(log)}`,
      ]
    : [
        `To start it: ${systemctl} daemon-reload && ${systemctl} enable muster && ${systemctl} restart muster`,
        ...(forUser ? ["To keep it running when you log out: loginctl enable-linger"] : []),
        `To read its log: ${journalctl} -f -u muster`,
      ];
  const names = Object.keys(service.env).toSorted().join(", ");
  return [`Wrote ${file}.`, `Its variables are in ${envFile}: ${names}.`, ...steps, "To sign in: muster dashboard"];
}
