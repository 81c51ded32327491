import { setTimeout as sleep } from "node:timers/promises";
import { type Departure, NOT_ERASED } from "@muster/protocol";
import type { Command } from "commander";
import { answers } from "../command.ts";
import { confirm } from "../confirm.ts";
import { withGateway } from "../connect.ts";
import { findPerson } from "../find.ts";
import { printFields } from "../table.ts";
import { note, print, writeJsonLines } from "../terminal.ts";

const POLL_MS = 500;

/** Adds the verbs by which a person leaves, and their data with them. */
export function addLeaving(people: Command): void {
  answers(
    people
      .command("leave <person>")
      .description("end their sign-ins, keys and open work, for good")
      .option("--automations-to <person>", "who takes their automations; without it, those stop")
      .option("--keep-issued", "leave valid the keys that they made for others")
      .option("-y, --yes", "do not ask"),
    async (api, person: string, options: { automationsTo?: string; keepIssued?: boolean; yes?: boolean }) => {
      const { id, name } = await findPerson(api, person);
      const heir = options.automationsTo === undefined ? undefined : await findPerson(api, options.automationsTo);
      if (!options.yes) await confirm(`End all of ${name}'s access, for good?`, "Nothing was ended.");
      return api.people.leave.mutate({ id, automationsTo: heir?.id, keepIssued: options.keepIssued });
    },
    printDeparture,
  );
  people
    .command("export <person>")
    .description("print all that is theirs, as JSON Lines")
    .action((person: string) =>
      withGateway(async (client) => {
        const { id } = await findPerson(client.api, person);
        const { body } = await client.download({ url: `/v1/people/export?id=${id}` });
        if (body) await writeJsonLines(body.pipeThrough(new TextDecoderStream()));
      }),
    );
  answers(
    people
      .command("erase <person>")
      .description("erase the words, files and name of someone who has left, and wait until that is done")
      .option("-y, --yes", "do not ask"),
    async (api, person: string, { yes }: { yes?: boolean }) => {
      const { id, name } = await findPerson(api, person);
      note(NOT_ERASED);
      if (!yes) await confirm(`Erase ${name}'s words, own files and name, for good?`, "Nothing was erased.");
      let erasure = await api.people.erase.mutate({ id });
      if (erasure.status !== "done") note("Erasing. It goes on if you stop waiting.");
      while (erasure.status !== "done") erasure = await sleep(POLL_MS).then(() => api.people.erase.mutate({ id }));
      return erasure;
    },
    () => print("Erased."),
  );
}

function printDeparture({ revokedKeys, handedOver, stopped, notes }: Departure): void {
  const listed = (names: string[]): string => names.join(", ") || "none";
  printFields({
    "keys ended": listed(revokedKeys),
    "automations handed over": listed(handedOver),
    "automations stopped": listed(stopped),
  });
  for (const each of notes) note(each);
}
