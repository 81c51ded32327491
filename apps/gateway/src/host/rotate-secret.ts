import { closeSync, existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { changeSecret, resolveConnection } from "@muster/core";
import { HOME_FILES, lockHome, readOrGenerate, writePrivate } from "./home.ts";
import { startPostgres } from "./postgres.ts";
import { checkKey, readSettings } from "./settings.ts";
import { StartError } from "./start-error.ts";

/**
 * Gives the database a new secret, and returns what is left to do. The new one is on disk before the database has it,
 * so after a crash at any point, running this again finishes the change.
 */
export async function rotateSecret(env: NodeJS.ProcessEnv): Promise<string[]> {
  const settings = readSettings(env);
  const { home, databaseUrl } = settings;
  const [file, nextFile] = [join(home, HOME_FILES.secret), join(home, HOME_FILES.nextSecret)];
  const given = env.MUSTER_NEW_SECRET?.trim();
  if (given) checkKey(given, "MUSTER_NEW_SECRET");
  if (settings.secret && !given)
    throw new StartError("Set MUSTER_NEW_SECRET to the next value of MUSTER_SECRET. To make one: openssl rand -hex 32");
  if (!settings.secret && !existsSync(file))
    throw new StartError(`There is no ${file}. Set MUSTER_HOME or MUSTER_SECRET.`);
  if (!databaseUrl && !existsSync(join(home, HOME_FILES.cluster)))
    throw new StartError(`${home} has no database. Set MUSTER_HOME or MUSTER_DATABASE_URL.`);

  await using stack = new AsyncDisposableStack();
  if (existsSync(home)) stack.adopt(await lockHome(home), closeSync);
  const secret = settings.secret ?? readOrGenerate(file);
  if (given === secret) throw new StartError("MUSTER_NEW_SECRET is the present secret. Choose another.");
  // One that is left from a crash may be the only copy of what the database has.
  if (given && !settings.secret && !existsSync(nextFile)) writePrivate(nextFile, `${given}\n`);
  const next = settings.secret && given ? given : readOrGenerate(nextFile);
  if (given && next !== given)
    throw new StartError("An earlier rotation was not finished. Run this once without MUSTER_NEW_SECRET.");
  const url = databaseUrl ?? stack.adopt(await startPostgres({ path: home }), (each) => each.stop()).url;
  const count = await resolveConnection(url, env)
    .then((connection) => changeSecret(connection, secret, next))
    .catch((error: unknown) => {
      throw new StartError(`The secret was not rotated. ${(error as Error).message}`);
    });
  if (!settings.secret) renameSync(nextFile, file);
  return [
    count === null ? "The database already has the new secret." : `Stored values that were encrypted anew: ${count}.`,
    settings.secret
      ? "Set MUSTER_SECRET to the new secret for every gateway, and start them."
      : `The new secret is in ${file}. Give it to any other gateway of the fleet, and start them.`,
    "Each key's callbacks are now signed with another secret. To read it: muster tasks callback-secret",
    "Earlier backups keep the old secret, so make a new one.",
  ];
}
