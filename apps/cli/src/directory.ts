// People and teams, as someone at a terminal names them.
import type { Api } from "./connect.ts";
import { EXIT, Failure } from "./failure.ts";

interface Entry {
  id: string;
  name: string;
  email?: string | null;
}

function pick(entries: Entry[], typed: string, kind: string): string {
  const wanted = typed.trim().toLowerCase();
  const found = entries.filter(({ id, name, email }) =>
    [id, name, email].some((each) => each?.toLowerCase() === wanted),
  );
  if (found[0] && found.length === 1) return found[0].id;
  const ids = found.map(({ id }) => id).join(", ");
  const message = ids ? `"${typed}" names more than one. Give one of: ${ids}.` : `There is no ${kind} "${typed}".`;
  throw new Failure(message, EXIT.usage);
}

/** Gives `person:<id>` or `team:<id>`. */
export async function findGrantee(api: Api, typed: string): Promise<string> {
  if (/^(person|team):/.test(typed)) return typed;
  const { people, teams } = await api.people.directory.query();
  const entries = [
    ...people.map((person) => ({ ...person, id: `person:${person.id}` })),
    ...teams.map((team) => ({ ...team, id: `team:${team.id}` })),
  ];
  return pick(entries, typed, "person or team");
}

export async function findTeamIds(api: Api, names: string[]): Promise<string[]> {
  const { teams } = await api.people.directory.query();
  return names.map((name) => pick(teams, name, "team"));
}
