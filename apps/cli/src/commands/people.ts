import { allPages, type TeamRole } from "@muster/client";
import { Command } from "commander";
import { answers, listOf } from "../command.ts";
import { type Api, gatewayUrl } from "../connect.ts";
import { EXIT, Failure } from "../failure.ts";
import { findPerson, findTeam } from "../find.ts";
import { printTable, time } from "../table.ts";
import { note, print } from "../terminal.ts";
import { addLeaving } from "./leaving.ts";
import { roleOption } from "./teams.ts";

interface Details {
  name?: string;
  email?: string;
  admin?: boolean;
}

export function peopleCommand(): Command {
  const people = new Command("people").description("who may sign in; name a person by email, name or id");
  answers(
    listOf(people, "everyone, with their teams"),
    (api) => allPages(api.people.list, {}),
    (page) =>
      printTable(page, {
        id: (person) => person.id,
        name: (person) => person.name,
        email: (person) => person.email,
        admin: (person) => person.admin,
        teams: (person) => person.teams.map(({ name, role }) => `${name} (${role})`),
        left: (person) => time(person.leftAt),
      }),
  );
  answers(
    people
      .command("add <name>")
      .description("add a person, and print the link that signs them in")
      .option("--email <address>", "by which single sign-on finds them")
      .option("--team <team>", "a team to put them in")
      .addOption(roleOption())
      .option("--admin", "may do everything"),
    async (api, name: string, { team, role, ...details }: Details & { team?: string; role?: TeamRole }) => {
      if (role && !team) throw new Failure("A role holds in a team. Add --team.", EXIT.usage);
      const teams = team ? [{ teamId: (await findTeam(api, team)).id, role: role ?? "member" }] : [];
      return invite(api, await api.people.create.mutate({ ...details, name, teams }));
    },
    printLink,
  );
  answers(
    people.command("invite <person>").description("print a new link that signs them in, in place of any earlier one"),
    async (api, person: string) => invite(api, await findPerson(api, person)),
    printLink,
  );
  answers(
    people
      .command("update <person>")
      .description("change what is given")
      .option("--name <name>", "a new name")
      .option("--email <address>", 'a new address, or "" for none')
      .option("--admin", "may do everything")
      .option("--no-admin", "has only what their teams give"),
    async (api, person: string, { email, ...details }: Details) =>
      api.people.update.mutate({
        id: (await findPerson(api, person)).id,
        ...details,
        email: email === "" ? null : email,
      }),
    ({ name }) => print(`Saved ${name}.`),
  );
  answers(
    people.command("sign-ins <person>").description("their browsers, and any link that they have not used"),
    async (api, person: string) => api.people.signIns.query({ id: (await findPerson(api, person)).id }),
    (page) =>
      printTable(page, {
        id: (signIn) => signIn.id,
        by: (signIn) => signIn.method ?? "unused link",
        from: (signIn) => signIn.address,
        began: (signIn) => time(signIn.createdAt),
        expires: (signIn) => time(signIn.expiresAt),
        browser: (signIn) => signIn.userAgent,
      }),
  );
  answers(
    people.command("sign-out <person> [id]").description("end one of their sign-ins, or all; their keys stay valid"),
    async (api, person: string, id: string | undefined) =>
      api.people.endSignIn.mutate({ personId: (await findPerson(api, person)).id, id }),
    ({ ended }) => print(`Ended ${ended}.`),
  );
  addLeaving(people);
  return people;
}

interface Invited {
  id: string;
  name: string;
  url: string;
  expiresAt: string;
}

async function invite(api: Api, { id, name }: Pick<Invited, "id" | "name">): Promise<Invited> {
  const { path, expiresAt } = await api.people.invite.mutate({ id });
  return { id, name, url: gatewayUrl() + path, expiresAt };
}

function printLink({ name, url, expiresAt }: Invited): void {
  note(`Send this to ${name}. It works once, until ${time(expiresAt)}:`);
  print(url);
}
