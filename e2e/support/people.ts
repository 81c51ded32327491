import type { TeamRole } from "@muster/protocol";
import { issue } from "./access.ts";
import type { Gateway } from "./gateway.ts";

/** A person in these teams, with a key of their own that has all their rights, and a client that uses it. */
export async function addPerson(gateway: Gateway, name: string, ...roles: [team: { id: string }, role: TeamRole][]) {
  const teams = roles.map(([team, role]) => ({ teamId: team.id, role }));
  const { id } = await gateway.client.api.people.create.mutate({ name, teams });
  const { key, client, id: keyId } = await issue(gateway, { name: `key of ${name}`, personId: id });
  return { id, principal: `person:${id}`, keyId, key, client };
}
