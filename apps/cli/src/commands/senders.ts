import { createInterface } from "node:readline/promises";
import { Command, Option } from "commander";
import { answers, listOf } from "../command.ts";
import { EXIT, Failure } from "../failure.ts";
import { printTable } from "../table.ts";
import { print } from "../terminal.ts";

const OWNER = "an owner, whose work has all of an agent: every conversation, its sessions and its prompt";
const GUEST = "a guest, whose work reaches only their own conversation";

/** With nobody to ask, a new sender is a guest and a paired one stays as they are. */
async function askIfOwner(): Promise<boolean | undefined> {
  if (!process.stdin.isTTY) return undefined;
  using lines = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await lines
    .question(`A sender is ${GUEST}, or ${OWNER}.\nMake this one an owner? [y/N] `)
    .catch(() => {
      // Ctrl-C or Ctrl-D.
      process.stderr.write("\n");
      throw new Failure("Nothing was changed.", EXIT.interrupted);
    });
  return /^y(es)?$/i.test(answer.trim());
}

export function sendersCommand(): Command {
  const senders = new Command("senders").alias("pairing").description("people who asked to chat with an agent");
  answers(
    listOf(senders, "requests and paired senders"),
    (api) => api.senders.list.query(),
    (page) =>
      printTable(page, {
        id: (sender) => sender.id,
        code: (sender) => sender.code,
        account: (sender) => `${sender.channel}/${sender.account}`,
        sender: (sender) => sender.senderId,
        approved: (sender) => sender.approvedBy !== null,
        owner: (sender) => sender.owner,
        name: (sender) => sender.name,
      }),
  );
  answers(
    senders
      .command("approve <id>")
      .description("let a sender in, or change what they are, by their id or their code")
      .option("--owner", `as ${OWNER}`)
      .addOption(new Option("--guest", `as ${GUEST}`).conflicts("owner")),
    async (api, id: string, { owner, guest }: { owner?: true; guest?: true }) =>
      api.senders.approve.mutate({ id, owner: guest ? false : (owner ?? (await askIfOwner())) }),
    ({ owner }) => print(`Approved as ${owner ? OWNER : GUEST}.`),
  );
  answers(
    senders.command("revoke <id>").description("refuse a request, or unpair a sender"),
    (api, id: string) => api.senders.revoke.mutate({ id }),
    () => print("Revoked."),
  );
  return senders;
}
