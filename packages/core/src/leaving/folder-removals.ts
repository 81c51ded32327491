// A folder is on some gateway's disk, and that gateway may be away. So its removal is stored, and each home carries it out.
import { lstat } from "node:fs/promises";
import { personIdOf } from "../access/principals.ts";
import { removeFolder } from "../folders/disk.ts";
import { placesOf } from "../folders/places.ts";
import { type App, SYSTEM } from "../kernel/context.ts";
import { anyOf, q, type RowOf, type Select, sql } from "../kernel/sql.ts";
import type { Tx } from "../kernel/transaction.ts";
import { dropConfinedFolders } from "../tools/confinement.ts";
import { guestFolderOf } from "../tools/guest-folder.ts";
import { eraseEntriesBy } from "./shared-memory.ts";

const AT_ONCE = 100;

/** Tells every gateway that there is something to erase. */
export const ERASURE_WANTED = { topic: "erase" } as const;

/** `holders` are session keys and principal ids. Call it before `tasks` are deleted. */
export function orderRemoval(
  tx: Tx,
  holders: string[],
  tasks: Select<{ id: string }> | null,
  personId: string | null,
): void {
  const taskIds = tasks ? sql<string[]>`ARRAY${q.selectFrom("taskFolders").select("id").where("id", "in", tasks)}` : [];
  tx.write(q.insertInto("folderRemovals").values({ holders, taskIds, personId }));
  tx.publish(ERASURE_WANTED);
}

/** Where a session or a member may have a folder. An agent that was removed has left its guests' folders behind. */
export async function workspacesOf(app: App): Promise<{ id: string; workspace: string }[]> {
  const { agents } = app.config.current;
  const recorded = await app.db.query(q.selectFrom("agentRecords").select(["id", "workspace"]));
  return [...agents.values(), ...recorded.filter(({ id, workspace }) => agents.get(id)?.workspace !== workspace)];
}

/** Carries out the removals that this home has not, and returns whether there were any. */
export async function removeOrderedFolders(app: App, homeId: string): Promise<boolean> {
  const removals = await app.db.query(
    q
      .selectFrom("folderRemovals")
      .selectAll()
      .where(({ ref }) => sql`${homeId} <> ALL(${ref("doneBy")})`)
      .limit(AT_ONCE),
  );
  if (removals.length === 0) return false;
  const workspaces = await workspacesOf(app);
  const results = await Promise.allSettled(removals.map((removal) => carryOut(app, removal, workspaces)));
  const done = removals.filter((_, index) => results[index]?.status === "fulfilled").map(({ id }) => id);
  await app.db.transaction(SYSTEM, async (tx) => {
    tx.write(
      q
        .updateTable("folderRemovals")
        .set(({ ref }) => ({ doneBy: sql`array_append(${ref("doneBy")}, ${homeId})` }))
        .where("id", "=", anyOf(done)),
    );
    if (removals.some(({ personId }) => personId)) tx.publish({ topic: "changed", key: "people" });
  });
  // A folder that cannot be removed is tried again, and does not shield the others.
  const failed = results.find((each) => each.status === "rejected");
  if (failed) throw failed.reason;
  return true;
}

async function carryOut(
  app: App,
  { holders, taskIds, createdAt }: RowOf<"folderRemovals">,
  workspaces: { id: string; workspace: string }[],
): Promise<void> {
  for (const id of taskIds) await removeFolder(placesOf(app, id).root);
  await dropConfinedFolders(app, holders);
  if (holders.some(personIdOf)) for (const agent of workspaces) await eraseEntriesBy(app, agent, holders);
  const inUse = await app.db.query(q.selectFrom("sessions").select("key").where("key", "=", anyOf(holders)));
  for (const holder of holders) {
    for (const folder of workspaces.map((agent) => guestFolderOf(agent, holder))) {
      const stats = await lstat(folder).catch(() => null);
      // On a shared disk, a gateway that comes late can find the new folder of a session with the same key.
      const isNew = stats && stats.birthtimeMs > Date.parse(createdAt) && inUse.some(({ key }) => key === holder);
      if (stats && !isNew) await removeFolder(folder);
    }
  }
}
