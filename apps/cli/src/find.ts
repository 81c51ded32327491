import { allPages, type Person, type Team } from "@muster/client";
import { sessionKeyFor } from "@muster/protocol";
import type { Api } from "./connect.ts";
import { EXIT, Failure } from "./failure.ts";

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

/** `session` is a whole key or a name within the agent. With none, it is the caller's own session. */
export async function sessionKeyOf(
  api: Api,
  { agent, session }: { agent?: string; session?: string },
): Promise<string> {
  const [{ items }, { you }] = await Promise.all([api.agents.list.query(), api.system.info.query()]);
  const named = agent?.toLowerCase();
  if (session?.startsWith("agent:")) {
    if (!named || session.toLowerCase().startsWith(`agent:${named}:`)) return session;
    throw new Failure(`The session ${session} is not of the agent "${named}".`, EXIT.usage);
  }
  const id = named ?? items.find((each) => each.isDefault)?.id;
  if (id && items.some((each) => each.id === id)) return sessionKeyFor(you, id, session);
  const known = items.map((each) => each.id).join(", ") || "none";
  throw new Failure(
    `${id ? `This key has no agent "${id}"` : "Name an agent, with --agent or in a whole session key"}. Its agents: ${known}.`,
  );
}

/** By its whole key, or by its name within the default agent. */
export async function findSessionKey(api: Api, session: string): Promise<string> {
  // An empty name, as from a variable that is not set, must not stand for the caller's own session.
  return !session || session.startsWith("agent:") ? session : sessionKeyOf(api, { session });
}
