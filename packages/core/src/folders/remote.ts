// Which repositories a task may name, and how git is held to the address that was checked.
import { isIPv6 } from "node:net";
import { isAbsolute } from "node:path";
import { proxyFor } from "@muster/network";
import { MusterError } from "@muster/protocol";
import type { App } from "../kernel/context.ts";
import {
  allowsAddress,
  type CheckedTarget,
  formatTarget,
  listsHost,
  resolveChecked,
  type Target,
  targetOf,
} from "../kernel/network.ts";
import { checkSecret, secretFor, type SecretUser } from "../secrets/store.ts";
import type { Remote } from "../tasks/records.ts";
import { startGitRelay } from "./git-relay.ts";
import { git, GitFailure } from "./git.ts";

/** The remote may answer later. */
export class RemoteDown extends Error {}

const RULE = "git.allowedHosts";
const PASSING =
  /Failed to connect|SOCKS|proxy closed|Couldn't connect|Connection (?:refused|reset|timed out)|returned error: (?:408|429|5\d\d)|HTTP (?:408|429|5\d\d)|Empty reply|(?:Recv|Send) failure|early EOF|unexpected disconnect|hung up unexpectedly|transfer closed|Operation too slow|non-properly terminated|unexpected eof/i;

/** Null for a repository on the gateway's disk. */
function httpUrlOf({ url, byAdmin, secret }: Remote): URL | null {
  const parsed = URL.parse(url);
  if (isAbsolute(url) || url.startsWith("file:///")) {
    if (!byAdmin) {
      const message = "git.url: only an admin's key may name a repository on the gateway's disk.";
      throw new MusterError("forbidden", message, { rule: "key.role" });
    }
    if (secret) throw new MusterError("invalid_request", "git.secret: a repository on disk takes no secret.");
    return null;
  }
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.search || parsed.hash) {
    const orPath = byAdmin ? ", or its absolute path on the gateway's disk" : "";
    throw new MusterError("invalid_request", `git.url: give the repository's https:// or http:// address${orPath}.`);
  }
  if (parsed.username || parsed.password) {
    const message = "git.url: this holds a user or a password. Store them as a secret, and name it in git.secret.";
    throw new MusterError("invalid_request", message);
  }
  // Git must look up the very name that is pinned.
  parsed.hostname = parsed.hostname.replace(/\.$/, "");
  return parsed;
}

/** The one spelling that git is given, and that the task shows. */
export function canonicalUrl(remote: Remote): string {
  return httpUrlOf(remote)?.href ?? remote.url;
}

/** An admin has listed a private host either in the config or on the secret that is for it. */
async function checkTarget(app: App, remote: Remote, target: Target, secretHosts: string[]): Promise<CheckedTarget> {
  const listed = [...app.config.current.gitHosts, ...secretHosts];
  const isNamed = remote.byAdmin || listsHost(listed, target, ["name"]);
  try {
    return await resolveChecked(target, (address) => isNamed || allowsAddress(listed, target, address));
  } catch (error) {
    if (error instanceof MusterError) {
      const message = `git.url: ${error.message} An admin can add "${formatTarget(target)}" to ${RULE}.`;
      throw new MusterError("forbidden", message, { rule: RULE });
    }
    if ((error as NodeJS.ErrnoException).code === "ENOTFOUND")
      throw new MusterError("invalid_request", `git.url: there is no host ${target.host}.`);
    throw new RemoteDown(`${target.host} could not be looked up.`);
  }
}

/** Refuses at once what the checkout would refuse later. */
export async function checkRemote(app: App, remote: Remote, user: SecretUser): Promise<void> {
  const url = httpUrlOf(remote);
  if (!url) return;
  const secret = remote.secret ? await checkSecret(app, remote.secret, user, url) : null;
  await checkTarget(app, remote, targetOf(url), secret?.hosts ?? []).catch((error: unknown) => {
    if (!(error instanceof RemoteDown)) throw error;
  });
}

let pinsAddresses = false;

/** An older git would ignore the checked addresses, and look the name up again. */
async function requirePinning(app: App, signal: AbortSignal): Promise<void> {
  if (pinsAddresses) return;
  const version = (await git(app, ["version"], { cwd: app.homePath, signal })).trim();
  const [, major = 0, minor = 0] = (/(\d+)\.(\d+)/.exec(version) ?? []).map(Number);
  pinsAddresses = major > 2 || (major === 2 && minor >= 37);
  if (!pinsAddresses) throw new GitFailure(`The gateway needs git 2.37 or later, and has ${version}.`);
}

/** The config under which git may fetch from the remote for this work, and from nowhere else, until `held` ends. */
export async function accessTo(
  app: App,
  remote: Remote,
  user: SecretUser & { taskId?: string },
  signal: AbortSignal,
  held: DisposableStack,
): Promise<Record<string, string>> {
  const url = httpUrlOf(remote);
  if (!url) return { "protocol.file.allow": "always" };
  await requirePinning(app, signal);
  const target = targetOf(url);
  const secret = remote.secret ? await checkSecret(app, remote.secret, user, url) : null;
  const checked = await checkTarget(app, remote, target, secret?.hosts ?? []);
  const { addresses } = checked;
  const value = secret && (await secretFor(app, secret.name, user, url));
  const login = value && Buffer.from(value.includes(":") ? value : `x-access-token:${value}`).toString("base64");
  const pinned = addresses.map((address) => (isIPv6(address) ? `[${address}]` : address)).join(",");
  const secure = url.protocol === "https:";
  const isProxied = addresses.length === 0 || proxyFor({ ...target, secure });
  const relay = isProxied ? held.use(await startGitRelay(checked, secure)) : null;
  return {
    [`protocol.${url.protocol.slice(0, -1)}.allow`]: "always",
    // This also keeps git from following a server's `http-alternates`.
    "http.followRedirects": "false",
    "http.proxy": relay?.url ?? "",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
    ...(!relay && !addresses.includes(target.host) && { "http.curloptResolve": `${formatTarget(target)}:${pinned}` }),
    ...(login && { "http.extraHeader": `Authorization: Basic ${login}` }),
  };
}

/** A failed fetch, in words that say what to mend. */
export function explainFetch(error: unknown, { ref, secret }: Remote): unknown {
  if (!(error instanceof GitFailure)) return error;
  const { message } = error;
  if (/couldn't find remote ref|not our ref|unadvertised object/.test(message))
    return new GitFailure(`The repository has no branch, tag or commit "${ref}".`);
  if (/could not read Username|Authentication failed|returned error: 40[13]/.test(message)) {
    const cause = secret ? `refused the secret ${secret}` : "is private or is not there. Name a secret in git.secret";
    return new GitFailure(`The repository ${cause}.`);
  }
  if (/returned error: 30\d/.test(message))
    return new GitFailure("The address redirects, which is not followed. Give the present one, with its .git ending.");
  return PASSING.test(message) ? new RemoteDown(message) : error;
}
