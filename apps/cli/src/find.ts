import { allPages, type Person, type Team } from "@muster/client";
import type { Api } from "./connect.ts";
import { Failure } from "./failure.ts";

type Named = { id: string; name: string; email?: string | null };

/** People choose their own names at some providers, so a name never hides another's id or email. */
function findIn<Item extends Named>(items: Item[], text: string, noun: string, list: string): Item {
  const wanted = text.trim().toLowerCase();
  const exact = items.find(({ id, email }) => id === wanted || email === wanted);
  if (exact) return exact;
  const [named, ...others] = items.filter(({ name }) => name.toLowerCase() === wanted);
  if (!named) throw new Failure(`There is no ${noun} "${text}". See: muster ${list}`);
  if (others.length > 0)
    throw new Failure(`More than one ${noun} is named "${text}". Give the id, from: muster ${list}`);
  return named;
}

/** By id, email or name. */
export async function findPerson(api: Api, text: string): Promise<Person> {
  // A search does not look at ids.
  const search = /^[\da-f-]{36}$/i.test(text.trim()) ? undefined : text.slice(0, 200);
  return findIn((await allPages(api.people.list, { search })).items, text, "person", "people");
}

/** Gives `person:<id>` or `team:<id>`. It reads only the directory, which is open to members. */
export async function findGrantee(api: Api, text: string): Promise<string> {
  if (/^(person|team):/.test(text)) return text;
  const { people, teams } = await api.people.directory.query();
  const all = [
    ...people.map((each) => ({ ...each, kind: "person" })),
    ...teams.map((each) => ({ ...each, kind: "team" })),
  ];
  const { kind, id } = findIn(all, text, "person or team", "people");
  return `${kind}:${id}`;
}

/** By id or name. */
export async function findTeam(api: Api, text: string): Promise<Team> {
  return findIn((await allPages(api.teams.list, {})).items, text, "team", "teams");
}
