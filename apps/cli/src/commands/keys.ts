import type { CreateKeyInput, IssuedKey } from "@muster/client";
import { Command } from "commander";
import { answers, commaList, helpText, listOf, wholeNumber } from "../command.ts";
import { findPerson } from "../find.ts";
import { printTable, time } from "../table.ts";
import { note, print } from "../terminal.ts";

export function keysCommand(): Command {
  const keys = new Command("keys").description("API keys");
  answers(
    listOf(keys, "every stored key"),
    (api) => api.keys.list.query(),
    (page) =>
      printTable(page, {
        id: (key) => key.id,
        name: (key) => key.name,
        role: (key) => key.role,
        agents: (key) => key.agents ?? "all",
        tools: (key) => key.tools ?? "all",
        "host exec": (key) => key.hostExec,
        expires: (key) => time(key.expiresAt),
        revoked: (key) => time(key.revokedAt),
      }),
  );
  answers(
    keys
      .command("create <name>")
      .description(
        helpText(
          "print a new key",
          "Only the key goes to stdout, so a script can write `KEY=$(muster keys create ci --role viewer)`.",
        ),
      )
      .requiredOption("--role <role>", "one of admin, operator, viewer, member, invoker or runner")
      .option("--person <person>", "make it theirs: its work is theirs, and it has no more than their rights")
      .option("--agents <ids>", "only these, with commas between", commaList)
      .option("--tools <patterns>", "only these", commaList)
      .option("--sessions <keys>", "only these; * stands for any text", commaList)
      .option("--host-exec", "may run and approve commands on the host, which is as good as the admin key")
      .option("--expires-at <time>", "such as 2030-01-31T00:00:00Z"),
    async (api, name: string, { person, ...limits }: Omit<CreateKeyInput, "name"> & { person?: string }) =>
      api.keys.create.mutate({ name, ...limits, personId: person && (await findPerson(api, person)).id }),
    printKey,
  );
  answers(
    keys
      .command("rotate <id>")
      .description("print a new key with the same rights")
      .option("--grace <seconds>", "how long the old one goes on working", wholeNumber),
    (api, id: string, { grace }: { grace?: number }) => api.keys.rotate.mutate({ id, graceSeconds: grace }),
    printKey,
  );
  answers(
    keys
      .command("revoke <id>")
      .description("end a key at once, with its open work and the keys that it issued")
      .option("--keep-issued", "leave the keys that it issued valid"),
    (api, id: string, options: { keepIssued?: boolean }) =>
      api.keys.revoke.mutate({ id, keepIssued: options.keepIssued }),
    ({ alsoRevoked }) =>
      print(alsoRevoked.length > 0 ? `Revoked, with the keys that it issued: ${alsoRevoked.join(", ")}.` : "Revoked."),
  );
  return keys;
}

function printKey({ id, key }: IssuedKey): void {
  note(`Key ${id}. It is shown only this once:`);
  print(key);
}
