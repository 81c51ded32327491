import { unescape } from "node:querystring";
import { providerKeyVariables } from "@muster/runtime";
import { isCredentialName } from "../kernel/redaction/credential-names.ts";
import { secretsNamedIn } from "../secrets/placeholders.ts";
import type { Env } from "./prepare-values.ts";

/** Headers whose values, such as `application/json`, are common in ordinary text. */
const PLAIN_HEADER =
  /^(?:accept(?:-\w+)?|content-type|user-agent|(?:http-)?referer|origin|x-title)$|-(?:version|beta)$/i;
/** Variables that name something, even if the name looks random. */
const PLAIN_VARIABLE =
  /(?:^|_)(?:\w{0,100}path|home|dir|file|host|region|zone|name|user|email|id|sha|commit|ref|version|image|tag|model|bucket|project|profile|context|namespace)$/i;
/** As in `TOKEN_PROD`, or a bare `KEY`. */
const CREDENTIAL_WORD = /(?:^|_)(?:token|secret|password|passwd|pass|pw|key|apikey)(?:_|\d*$)/i;
const PATH = /^(?:~|\.{0,2})(?:\/[\w.@ -]+)+\/?$/;
const URLS = /\b[a-z][a-z\d+.-]{0,30}:\/\/[^\s"']+/gi;
const SEPARATORS = /[\s"',;:=&?@]+/;

/** Whether some stretch of it changes between digits, capitals and small letters more often than a name does. */
function looksRandom(text: string): boolean {
  return (text.match(/[a-z\d]{8,}/gi) ?? []).some((run) => {
    const parts = run.match(/\d+|[A-Z]?[a-z]+|[A-Z]+/g) ?? [];
    return run.length >= 32 || (parts.length >= 4 && run.length / parts.length < 4);
  });
}

/** A header or a key file is often printed in part: a token without its scheme, one cookie, one line. */
function randomParts(text: string, separators: RegExp): string[] {
  return text.split(separators).filter((part) => part.length >= 16 && looksRandom(part));
}

/** The credentials in each URL of a text. The rest of an address is no secret, and stays readable. */
export function urlSecrets(text: string): string[] {
  return (text.match(URLS) ?? []).flatMap((url) => {
    const [, user = "", password = "", query = ""] = /\/\/(?:([^:/]*)(?::([^/]*))?@)?[^?]*(.*)/.exec(url) ?? [];
    const named = [...new URLSearchParams(query)].filter(
      ([name]) => isCredentialName(name) || /^(?:key|sig|signature)$/i.test(name),
    );
    // A password that repeats the user's name, as in a local set-up, would mask that name everywhere.
    const own = password && password !== user ? [password, unescape(password)] : [];
    return [...own, ...(looksRandom(user) ? [user] : []), ...named.map(([, value]) => value)];
  });
}

function credential(value: string): string[] {
  const [, scheme = "", token = value] = /^(Bearer|Basic|Token) +(\S+)$/i.exec(value) ?? [];
  const password = /^basic$/i.test(scheme) ? /:(.+)/.exec(Buffer.from(token, "base64").toString())?.[1] : undefined;
  return [token, ...(password ? [password] : []), ...randomParts(value, SEPARATORS)];
}

function isPath(value: string): boolean {
  return value.split(":").every((each) => PATH.test(each)) && (value.includes(".") || !looksRandom(value));
}

/** A variable that the config gives to a program, under a name that does not say outright that it is a credential. */
function variableSecrets(name: string, value: string): string[] {
  if (PLAIN_VARIABLE.test(name)) return [];
  // A webhook's address has its token in its path.
  if (value.includes("://")) return randomParts(value.replace(/:\/\/[^/\s]*/g, " "), /[^\w-]+/);
  if (CREDENTIAL_WORD.test(name) && !/^(?:\d+|[a-z]+)$/.test(value)) return credential(value);
  if (/\s/.test(value.trim())) return randomParts(value, SEPARATORS);
  return looksRandom(value) ? credential(value) : [];
}

/** `name` is the key of the value, or the flag before it, and `block` is the key above that. */
function secretsIn(value: unknown, name: string, block: string): string[] {
  if (Array.isArray(value)) {
    return value.flatMap((item, index) =>
      secretsIn(item, /^--[\w-]+$/.test(String(value[index - 1])) ? String(value[index - 1]) : name, block),
    );
  }
  if (typeof value === "object" && value !== null) {
    // An own tool's parameters are a schema, whose words are no credentials whatever they are called.
    return Object.entries(value).flatMap(([key, item]) => (key === "parameters" ? [] : secretsIn(item, key, name)));
  }
  if (typeof value !== "string" || isPath(value) || /^\{\w+\}$/.test(value)) return [];
  const [, flag, given] = /^(--[\w-]+)=(.+)/.exec(value) ?? [];
  if (flag && given && block !== "env") return secretsIn(given, flag, block);
  if (isCredentialName(name) || (block === "headers" && !PLAIN_HEADER.test(name))) return credential(value);
  return [...urlSecrets(value), ...(block === "env" ? variableSecrets(name, value) : [])];
}

/** The config is searched as it was written, for the parts that Muster does not use, and with its variables expanded. */
export function collectSecrets(written: unknown, expanded: unknown, env: Env): string[] {
  const secrets = [
    ...providerKeyVariables.map((name) => env[name]),
    ...secretsIn(written, "", "").filter((secret) => !secret.includes("${")),
    ...secretsIn([expanded, env], "", ""),
  ];
  return [...new Set(secrets.filter((secret): secret is string => !!secret && secretsNamedIn(secret).length === 0))];
}
