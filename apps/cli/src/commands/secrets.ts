import { allPages } from "@muster/client";
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import type { Secret, SecretUsers, SetSecretInput } from "@muster/protocol";
import { Command, Option } from "commander";
import { answers, commaList, listOf, readText } from "../command.ts";
import { findTeam } from "../find.ts";
import { printTable, time } from "../table.ts";
import { note, print } from "../terminal.ts";

export function secretsCommand(): Command {
  const secrets = new Command("secrets").description("credentials that agents use and never see");
  answers(
    listOf(secrets, "every secret, without its value"),
    (api) => allPages(api.secrets.list, {}),
    (page) =>
      printTable(page, {
        name: (secret) => secret.name,
        hosts: (secret) => secret.hosts,
        agents: (secret) => secret.agents,
        "usable by": (secret) => secret.usableBy,
        "last used": (secret) => time(secret.lastUse?.at ?? null),
        by: (secret) => secret.lastUse?.by ?? null,
      }),
  );
  answers(
    secrets
      .command("set <name>")
      .description("store a secret, whose value is read from stdin or asked for")
      .option("--hosts <hosts>", "the only hosts that it is sent to, with commas between", commaList)
      .option("--agents <ids>", "the agents whose commands may use it, or *", commaList)
      .option("--teams <names>", "the teams whose people may use it, on those teams' agents", commaList)
      .addOption(
        new Option("--usable-by <who>", "whose work may use it; owners by default").choices([
          "owners",
          "keys",
          "everyone",
        ] satisfies SecretUsers[]),
      )
      .option("--keep-value", "change only the options that are given"),
    async (api, name: string, { keepValue, ...options }: Omit<SetSecretInput, "name"> & { keepValue?: boolean }) => {
      const teams =
        options.teams && (await Promise.all(options.teams.map(async (each) => (await findTeam(api, each)).id)));
      return api.secrets.set.mutate({ name, ...options, teams, value: keepValue ? undefined : await readValue(name) });
    },
    ({ name, agents, teams, hosts }: Secret) => {
      const granted = teams.length > 0 ? [...agents, "those of its teams"] : agents;
      print(`Saved ${name}. Agents: ${granted.join(", ") || "none"}. Hosts: ${hosts.join(", ") || "none"}.`);
    },
  );
  answers(
    secrets.command("delete <name>").description("remove a secret; running commands lose it too"),
    (api, name: string) => api.secrets.delete.mutate({ name }),
    () => print("Deleted."),
  );
  return secrets;
}

/** Never an argument, which other users and the shell's history would see. */
async function readValue(name: string): Promise<string> {
  if (!process.stdin.isTTY) return readText("-");
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  using lines = createInterface({ input: process.stdin, output: nowhere, terminal: true });
  lines.once("SIGINT", () => (lines.close(), process.kill(process.pid, "SIGINT")));
  note(`Type or paste the value of ${name}, which is not shown, and press Enter.`);
  return await lines.question("");
}
