// The texts that make a gateway a service of systemd or launchd.

export interface Service {
  /** The program and its arguments, by whole paths. */
  command: string[];
  home: string;
  env: Record<string, string>;
}

export const LAUNCHD_LABEL = "muster.gateway";
/** A gateway gives running work 10 s, and then stops its Postgres. */
const STOP_SECONDS = 30;

const literal = (text: string): string => text.replaceAll("%", "%%");

/** It sets none of systemd's own restrictions, since those would keep the gateway from confining commands. */
export function systemdUnit({ command, home }: Service, envFile: string, forUser: boolean): string {
  const words = command.map((word) => `"${literal(word).replaceAll(/["\\]/g, "\\$&").replaceAll("$", "$$$$")}"`);
  return `[Unit]
Description=Muster gateway
${forUser ? "" : "Wants=network-online.target\nAfter=network-online.target\n"}
[Service]
Type=exec
ExecStart=${words.join(" ")}
WorkingDirectory=${literal(home)}
EnvironmentFile=${literal(envFile)}
Restart=always
RestartSec=5
# Only the gateway is told to stop, so that its Postgres outlasts the work that is handed back.
KillMode=mixed
TimeoutStopSec=${STOP_SECONDS}
# A command that runs out of memory must not take the gateway with it.
OOMPolicy=continue

[Install]
WantedBy=${forUser ? "default" : "multi-user"}.target
`;
}

/** Both systemd and a shell read this. */
export function environmentFile({ env }: Service): string {
  return Object.entries(env)
    .map(([name, value]) => `${name}="${value.replaceAll(/["\\$`]/g, "\\$&")}"\n`)
    .join("");
}

export function launchdPlist({ command, home, env }: Service, log: string): string {
  const string = (text: string): string =>
    `<string>${text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")}</string>`;
  const variables = Object.entries(env).map(([name, value]) => `<key>${name}</key>${string(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(LAUNCHD_LABEL)}
  <key>ProgramArguments</key>
  <array>${command.map(string).join("")}</array>
  <key>WorkingDirectory</key>${string(home)}
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join("\n    ")}
  </dict>
  <key>KeepAlive</key><true/>
  <key>ExitTimeOut</key><integer>${STOP_SECONDS}</integer>
  <key>StandardOutPath</key>${string(log)}
  <key>StandardErrorPath</key>${string(log)}
</dict>
</plist>
`;
}
