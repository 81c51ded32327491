import { deleteUnusedFiles } from "../files/store.ts";
import type { App } from "../kernel/context.ts";
import { isDatabaseAway, logFailure } from "../kernel/failures.ts";
import { q } from "../kernel/sql.ts";
import { Wakeup } from "../kernel/wakeup.ts";
import { advanceErasure } from "../leaving/erase.ts";
import { ERASURE_WANTED, removeOrderedFolders } from "../leaving/folder-removals.ts";

/** An order is heard at once. The rests are for an erasure that waits, and for what failed or was missed. */
const [WAITING_MS, IDLE_MS] = [1000, 30_000];

/** Every gateway works on every erasure, so none waits for a gateway that has died. */
export function startEraser(app: App, homeId: string): void {
  const stop = new AbortController();
  const failed = (error: unknown): boolean => {
    if (!isDatabaseAway(error)) logFailure(app, "An erasure failed, and will be tried again", error);
    return true;
  };

  /** Returns whether it can rest for long. */
  async function round(): Promise<boolean> {
    const orders = await app.db.query(q.selectFrom("erasures").select("personId").where("finishedAt", "is", null));
    let mayRest = true;
    for (const { personId } of orders)
      if (!(await advanceErasure(app, personId, stop.signal).catch(failed))) mayRest = false;
    // The stored files of deleted tasks go with their folders.
    while (!stop.signal.aborted && (await removeOrderedFolders(app, homeId))) while (await deleteUnusedFiles(app));
    return mayRest;
  }

  async function loop(): Promise<void> {
    using wakeup = new Wakeup(stop.signal);
    using _orders = app.bus.on(ERASURE_WANTED.topic, null, wakeup.notify);
    using _resyncs = app.bus.on("resync", null, wakeup.notify);
    while (!stop.signal.aborted) {
      using _rest = setTimeout(wakeup.notify, (await round().catch(failed)) ? IDLE_MS : WAITING_MS);
      await wakeup.next();
    }
  }

  const ended = loop();
  app.onStop(() => (stop.abort(), ended));
}
