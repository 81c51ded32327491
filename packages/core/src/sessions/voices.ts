// Whoever writes in a session steers every later run there, and can read what those runs find. So a session remembers
// the limits of each who has written since its last reset, and a run gets only what all of them have.
import { isDeepStrictEqual } from "node:util";
import { personIdOf } from "../access/principals.ts";
import { combineRights, covers, UNLIMITED } from "../access/rights.ts";
import type { Rights, Voice } from "../kernel/context.ts";
import type { SessionRow } from "./records.ts";

export const HELD_BACK =
  "Others have written in this session, so this run has only the rights that all of you have, and nobody's private files or sessions. A reset ends that.";

/** A person or a member has sessions, files and secrets that no other asker reaches. */
export function hasPrivateThings({ asker, member }: Pick<Rights, "asker" | "member">): boolean {
  return member === true || personIdOf(asker) !== null;
}

function asRights(voice: Voice): Rights {
  return { ...UNLIMITED, ...voice };
}

/**
 * Records, in a locked session, that work with these rights adds words to it. It is stored with the session's next
 * event. A guest needs no record: the session is marked as a guest's, or is `main` by the admin's choice.
 */
export function addVoice(session: SessionRow, rights: Rights): void {
  const { asker, keyId, trust, agents, member, teams, sessions, conversations } = rights;
  const narrowing = rights.narrowing.filter(({ layer }) => layer === "key");
  const voice = { asker, keyId, trust, agents, sessions, conversations, narrowing };
  if (trust === "guest" || (!hasPrivateThings(rights) && covers(asRights(voice), UNLIMITED))) return;
  const whole: Voice = { ...voice, ...(member && { member }), ...(teams && { teams }) };
  const voices = session.voices ?? [];
  if (!voices.some((each) => isDeepStrictEqual(each, whole))) session.voices = [...voices, whole];
}

/** Returns `carried` itself if nobody's words take anything from it. An asker's own earlier words, by the same key, never do. */
export function besideVoices({ voices, key, ancestors }: SessionRow, carried: Rights): Rights {
  let rights = carried;
  for (const voice of voices ?? []) {
    const isOther = voice.asker !== carried.asker;
    if (!isOther && voice.keyId === carried.keyId) continue;
    const mixes = isOther && (hasPrivateThings(carried) || voice.member === true);
    if (!mixes && covers(asRights(voice), rights)) continue;
    // Whatever its lists of sessions have in common, a run keeps the session that it is in.
    const sessions = voice.sessions && [...voice.sessions, ancestors[0] ?? key];
    const { teams, ...both } = combineRights(rights, { ...asRights(voice), sessions, keyId: carried.keyId });
    const inCommon = teams?.filter(({ id }) => voice.teams?.some((team) => team.id === id));
    rights = { ...both, ...(mixes && { mixed: true }), ...(inCommon && { teams: inCommon }) };
  }
  return rights;
}
