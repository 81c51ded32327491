import { allPages, type Team, type TeamRole } from "@muster/client";
import { Command, Option } from "commander";
import { answers, commaList, listOf } from "../command.ts";
import type { Api } from "../connect.ts";
import { findPerson, findTeam } from "../find.ts";
import { printTable } from "../table.ts";
import { print } from "../terminal.ts";

type Settings = Partial<Pick<Team, "name" | "agents">>;

export function roleOption(): Option {
  const roles: TeamRole[] = ["operator", "member", "viewer"];
  return new Option("--role <role>", "in that team; member by default").choices(roles);
}

export function teamsCommand(): Command {
  const teams = new Command("teams").description("which people have which role on which agents");
  answers(
    listOf(teams, "every team"),
    (api) => allPages(api.teams.list, {}),
    (page) =>
      printTable(page, {
        id: (team) => team.id,
        name: (team) => team.name,
        agents: (team) => team.agents,
        people: (team) => team.members.length,
      }),
  );
  answers(teams.command("show <team>").description("its agents and people"), findTeam, printTeam);
  answers(
    teams
      .command("create <name>")
      .description("make a team")
      .option("--agents <ids>", "its agents, with commas between", commaList),
    (api, name: string, { agents }: Settings) => api.teams.create.mutate({ name, agents }),
    printTeam,
  );
  answers(
    teams
      .command("update <team>")
      .description("change what is given")
      .option("--name <name>", "a new name")
      .option("--agents <ids>", "all of its agents, with commas between", commaList),
    async (api, team: string, settings: Settings) =>
      api.teams.update.mutate({ id: (await findTeam(api, team)).id, ...settings }),
    printTeam,
  );
  answers(
    teams.command("remove <team>").description("its people lose its agents, and keep their sessions"),
    async (api, team: string) => {
      const { id } = await findTeam(api, team);
      await api.teams.remove.mutate({ id });
      return { id };
    },
    () => print("Removed."),
  );
  answers(
    teams
      .command("add-person <team> <person>")
      .description("put a person in a team, or change their role there")
      .addOption(roleOption()),
    (api, team: string, person: string, { role = "member" }: { role?: TeamRole }) => setRole(api, team, person, role),
    printTeam,
  );
  answers(
    teams.command("remove-person <team> <person>").description("take a person out of a team"),
    (api, team: string, person: string) => setRole(api, team, person, null),
    printTeam,
  );
  return teams;
}

async function setRole(api: Api, team: string, person: string, role: TeamRole | null): Promise<Team> {
  const [{ id: teamId }, { id: personId }] = await Promise.all([findTeam(api, team), findPerson(api, person)]);
  return api.teams.setMember.mutate({ teamId, personId, role });
}

function printTeam({ name, agents, members }: Team): void {
  print(`${name}. Agents: ${agents.join(", ") || "none"}.`);
  if (members.length === 0) return;
  printTable(
    { items: members },
    { person: (member) => member.name, role: (member) => member.role, "from a group": (member) => member.fromProvider },
  );
}
