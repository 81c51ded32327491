import { hash, randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { createInterface } from "node:readline";
import { type CliLogin, createClient, type ErrorBody, errorOf } from "@muster/client";
import { Command } from "commander";
import { helpText } from "../command.ts";
import { callGateway, gatewayUrl, localHome, parseUrl, storedLogin } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { notReady } from "../readiness.ts";
import { forgetLogin, readLogin, writeLogin } from "../stored-login.ts";
import { note, print } from "../terminal.ts";

export function loginCommand(): Command {
  return new Command("login")
    .description(
      helpText(
        "sign this terminal in as yourself, through the browser",
        "It prints a link, which may be opened on another machine, and asks for the code that the page shows. " +
          "The code works once, for 10 minutes. It is traded for a key with all of your rights, which is kept " +
          "in `login.json` in `MUSTER_HOME` and sent only to that address.",
      ),
    )
    .argument("[url]", "the gateway's address")
    .action(async (address?: string) => {
      const url = address ? parseUrl(address, "The address") : gatewayUrl();
      const earlier = readLogin(localHome());
      const problem = await notReady(url);
      if (problem) throw new Failure(problem.message, EXIT.unavailable);
      const verifier = randomBytes(32).toString("base64url");
      note("Open this link in a browser, on any machine:");
      print(`${url}/login?challenge=${hash("sha256", verifier)}`);
      note("Then paste the code that it shows, and press Enter.");
      const { id, key, person } = await redeem(url, await readCode(), verifier);
      writeLogin(localHome(), { url, id, key, person });
      print(`Signed in to ${url} as ${person}.`);
      if (earlier) note(`The key of the earlier login was not revoked. It is listed at ${earlier.url}/account.`);
      if (!storedLogin()) note("MUSTER_ variables in this shell name another gateway or key, and come first.");
    });
}

async function readCode(): Promise<string> {
  using lines = createInterface({ input: process.stdin });
  for await (const line of lines) if (line.trim()) return line.trim();
  throw new Failure("No code was given.");
}

async function redeem(url: string, code: string, verifier: string): Promise<CliLogin> {
  const body = JSON.stringify({ code, verifier, name: `muster login on ${hostname()}`.slice(0, 100) });
  const request = { method: "POST", headers: { "content-type": "application/json" }, body };
  const response = await callGateway(`${url}/auth/cli`, request).catch((error: unknown) => {
    throw new Failure(`${url}: ${errorOf(error).message}`, EXIT.unavailable);
  });
  const answer = (await response.json()) as CliLogin | { error: ErrorBody };
  if ("error" in answer) throw new Failure(answer.error.message);
  return answer;
}

export function logoutCommand(): Command {
  return new Command("logout")
    .description("revoke and forget the key that login made, which cancels its open work")
    .action(async () => {
      const login = readLogin(localHome());
      if (!login) return print("Not signed in.");
      const { url, key, id } = login;
      forgetLogin(localHome());
      const client = createClient({ url, key, fetch: callGateway });
      try {
        await client.api.keys.revoke.mutate({ id, keepIssued: true });
      } catch (error) {
        const { type, message } = errorOf(error);
        // Otherwise it had ended already.
        if (type !== "unauthorized")
          throw new Failure(`The key is forgotten here, but still valid: revoke it at ${url}/account. ${message}`);
      } finally {
        await client.close();
      }
      print(`Signed out of ${url}.`);
    });
}
