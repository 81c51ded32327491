import { setImmediate } from "node:timers/promises";
import { type Author, type Message, MusterError, textContent } from "@muster/protocol";
import { v7 as uuid } from "uuid";
import { keyActor, senderPrincipal } from "../access/principals.ts";
import { writeAudit } from "../audit/record.ts";
import { speakerOf } from "../conversations/quotes.ts";
import { nameOf } from "../conversations/receive.ts";
import { hostTimeZone, localTime } from "../kernel/clock.ts";
import { offLoopApart } from "../kernel/off-loop.ts";
import { json, q } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { appendMessage, backdate, lockSession } from "../sessions/journal.ts";
import { insertSession } from "../sessions/records.ts";
import { applyReset } from "../sessions/reset.ts";
import { counted, leaveMarks, marked, markOf, type Move } from "./move.ts";
import { addressOf, isBackground, type People, type Place, placeTurn, writerOf } from "./place-turn.ts";
import { readTurns, type Said, type Turn } from "./read-turns.ts";

/** How much of the end of a transcript its model reads. Else the first turn would have to summarise all of it. */
const CONTEXT_CHARS = 40_000;
const EARLIER =
  "The conversation began in OpenClaw. Its earlier messages are not shown here, and sessions_search finds them.";
const TURNS_BETWEEN_PAUSES = 100;

interface Placed extends Turn {
  place: Place;
  mark: string;
  author: Author | undefined;
}

function authorOf(people: People, turn: Turn): Author | undefined {
  const writer = writerOf(turn);
  const sender = writer && addressOf(people.config, "direct", writer);
  if (!sender) return undefined;
  const { id } = senderPrincipal(sender);
  const linked = people.links.get(id);
  const person = linked && keyActor(linked, "key").principal;
  return { id: person?.id ?? id, name: person?.name ?? nameOf({ sender: writer }, sender) };
}

/** Returns all the turns that it has read, brought or not. */
export async function bringTranscripts(move: Move, people: People, agentId: string): Promise<Turn[]> {
  const { ctx, report } = move;
  const { turns, absent, damaged } = await offLoopApart(readTurns, [move.home, agentId]);
  const background = new Set(turns.map(({ session }) => session).filter(isBackground)).size;
  const leave = (count: number, noun: string, why: string): unknown =>
    count > 0 && report.left.push(`${counted(count, noun)} of agent "${agentId}": ${why}`);
  leave(background, "transcript", "they are of schedules, hooks or sub-agents");
  leave(absent, "transcript", "they are missing, or in cold storage. Open them in OpenClaw, and import again");
  leave(damaged, "transcript line", "they are damaged");

  // Turns of one session and one writer go to one place, and come together or not at all.
  const origins = Map.groupBy(
    turns.filter(({ session }) => !isBackground(session)),
    ({ session, sender, isOwner }) => JSON.stringify([session, sender?.channel, sender?.account, sender?.id, isOwner]),
  );
  const earlier = await marked(
    ctx.app.db,
    [...origins.keys()].map((origin) => markOf("turns", agentId, origin)),
  );
  const placed = [...origins].flatMap(([origin, ofOrigin]): Placed[] => {
    const [first, mark] = [ofOrigin[0]!, markOf("turns", agentId, origin)];
    const shared = { mark, place: placeTurn(people, agentId, first), author: authorOf(people, first) };
    return earlier.has(mark) ? [] : ofOrigin.map((turn) => ({ ...turn, ...shared }));
  });
  if (earlier.size > 0)
    report.before.push(`Transcripts of agent "${agentId}". What was said in them since is not brought`);

  for (const ofPlace of Map.groupBy(placed, ({ place }) => place.key).values()) {
    const ordered = ofPlace.toSorted(
      (a, b) => Number(a.isCurrent) - Number(b.isCurrent) || a.asked.at.localeCompare(b.asked.at),
    );
    const { place } = ordered[0]!;
    const key = move.dryRun
      ? place.key
      : await ctx.app.db.transaction(ctx.actor, (tx) => store(move, tx, agentId, ordered));
    const old = ordered.filter(({ isCurrent }) => !isCurrent).length;
    const notes = [place.guest && "with a guest's rights", old > 0 && `${old} from before a reset`].filter(Boolean);
    report.brought.push([`${counted(ordered.length, "turn")} in ${key}`, ...notes].join(", "));
  }
  return turns;
}

/** A session that is in use, or that someone else has made, gets nothing. The turns then have one of their own. */
async function openPlace(tx: Tx, agentId: string, place: Place, label: string | undefined): Promise<string> {
  insertSession(tx, { ...place, agentId, createdBy: null, label: place.kind === "main" ? undefined : label });
  const { key, lastSeq, starter } = await lockSession(tx, place.key);
  if (lastSeq > 0 || starter !== place.starter)
    return openPlace(tx, agentId, { ...place, key: `agent:${agentId}:openclaw:${uuid()}`, kind: "other" }, label);
  tx.write(q.updateTable("sessions").set({ kind: place.kind, guest: place.guest }).where("key", "=", key));
  return key;
}

async function store({ ctx, config, home }: Move, tx: Tx, agentId: string, turns: Placed[]): Promise<string> {
  const { app } = ctx;
  if (!(await leaveMarks(tx, [...new Set(turns.map(({ mark }) => mark))])))
    throw new MusterError("conflict", "Another import is bringing these transcripts. Wait for its end.");
  const { place, label, sender, session } = turns.at(-1)!;
  const name = (place.kind === "direct" ? sender?.name : (label ?? `OpenClaw: ${session}`))?.replaceAll(/\p{Cc}/gu, "");
  const key = await openPlace(tx, agentId, place, name && app.redactor.text(name).slice(0, 200).toWellFormed());
  const zone = config.agents.get(agentId)?.userTimezone ?? hostTimeZone();
  const append = (message: Message, { at }: Said): number => {
    const seq = appendMessage(
      app,
      tx,
      key,
      null,
      message,
      message.role === "user" ? localTime(new Date(at), zone) : undefined,
    );
    backdate(tx, key, at);
    return seq;
  };

  const seqsOf = new Map<string, number[]>();
  let unread = turns.reduce((chars, turn) => chars + sizeOf(turn), 0);
  let summarySeq = 0;
  for (const [index, turn] of turns.entries()) {
    const { asked, reply, author, isCurrent } = turn;
    const text = place.kind === "group" && turn.sender ? `${speakerOf(turn.sender)}: ${asked.text}` : asked.text;
    const seqs = [append({ role: "user", content: textContent(text), ...(author && { author }) }, asked)];
    if (reply) seqs.push(append({ role: "assistant", content: textContent(reply.text), stopReason: "stop" }, reply));
    if (author) (seqsOf.get(author.id) ?? seqsOf.set(author.id, []).get(author.id))?.push(...seqs);
    if (isCurrent && unread > CONTEXT_CHARS) summarySeq = seqs.at(-1)!;
    unread -= sizeOf(turn);
    if (!isCurrent && turns[index + 1]?.isCurrent !== false) applyReset(tx, key);
    if (index % TURNS_BETWEEN_PAUSES === 0) await setImmediate();
  }
  if (summarySeq > 0)
    tx.write(
      q
        .updateTable("sessions")
        .set({ summary: json(EARLIER), summarySeq })
        .where("key", "=", key),
    );
  for (const [principal, seqs] of seqsOf)
    tx.write(q.insertInto("importedTurns").values({ sessionKey: key, principal, seqs }));
  const audited = { key, agentId, incognito: false };
  writeAudit(ctx, tx, {
    action: "session.import",
    target: key,
    session: audited,
    arguments: { from: home, turns: turns.length },
  });
  return key;
}

function sizeOf({ asked, reply }: Turn): number {
  return asked.text.length + (reply?.text.length ?? 0);
}
