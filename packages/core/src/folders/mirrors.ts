// Each gateway keeps a bare mirror of a repository, so that a checkout fetches only what is new. The remote is asked
// before every checkout, with the caller's own secret, and each secret has mirrors of its own.
import { existsSync } from "node:fs";
import { copyFile, link, mkdir, readdir, rm, utimes } from "node:fs/promises";
import { join } from "node:path";
import { type App, perApp } from "../kernel/context.ts";
import { fingerprint, sha256 } from "../kernel/digest.ts";
import { inRounds } from "../kernel/rounds.ts";
import type { Remote } from "../tasks/records.ts";
import { git, type GitCall, GitFailure } from "./git.ts";
import { mirrorsRoot } from "./places.ts";
import { explainFetch } from "./remote.ts";
import { TooLarge, whileSmall } from "./size.ts";

/** The repository as the remote had it. */
export interface Snapshot {
  commit: string;
  /** The branch that the ref names, if it names one. */
  branch: string | null;
  /** The objects of its branches and tags, by their full names. */
  refs: Map<string, string>;
}

interface Request {
  mirror: string;
  remote: Remote;
  /** In place of what the ref points at now. */
  commit: string | null;
  access: Record<string, string>;
  /** A repository that gets the objects, which then outlast any change to the mirror. */
  into: string;
  answer: PromiseWithResolvers<Snapshot>;
}

const MAX_PACKS = 40;
const FETCHES_AT_ONCE = 8;
const DAMAGED =
  /bad object|corrupt|inflate|not a git repository|not a tree|index file|packfile|cannot lock ref|unable to read/i;
/** Objects come in packs alone, so that a checkout has few files to take. */
const IN_PACKS = { "fetch.unpackLimit": "1", "repack.writeBitmaps": "false" };

const stateOf = perApp((app) => {
  const stop = new AbortController();
  app.onStop(() => stop.abort());
  return {
    signal: stop.signal,
    /** Those that this process has used, and left whole. */
    tidy: new Set<string>(),
    damaged: new Set<string>(),
    // Requests that arrive together share a fetch, and none is answered by a fetch that began before it.
    join: inRounds((requests: [Request, ...Request[]]) =>
      serve(app, requests).catch(async (error: unknown) => {
        if (error instanceof TooLarge) await rm(requests[0].mirror, { recursive: true, force: true }).catch(() => {});
        for (const { answer, remote } of requests) answer.reject(explainFetch(error, remote));
      }),
    ),
  };
});

function mirrorOf(app: App, { url, secret }: Remote): string {
  return join(mirrorsRoot(app), fingerprint({ url, secret: secret ?? null }));
}

/** If the failure shows that the mirror is damaged, has it made anew at its next use. */
export function noteDamage(app: App, remote: Remote, error: unknown): error is GitFailure {
  const isDamage = error instanceof GitFailure && DAMAGED.test(error.message);
  if (isDamage) stateOf(app).damaged.add(mirrorOf(app, remote));
  return isDamage;
}

/** An abort ends the wait and not the fetch, which others may share. */
export function takeSnapshot(
  app: App,
  request: Omit<Request, "mirror" | "answer">,
  signal: AbortSignal,
): Promise<Snapshot> {
  signal.throwIfAborted();
  const mirror = mirrorOf(app, request.remote);
  const answer = Promise.withResolvers<Snapshot>();
  signal.addEventListener("abort", () => answer.reject(signal.reason), { once: true });
  void stateOf(app).join(mirror, { ...request, mirror, answer });
  return answer.promise;
}

function callIn({ mirror, access }: Request, signal: AbortSignal): GitCall {
  return { cwd: mirror, env: { GIT_DIR: mirror }, config: { ...IN_PACKS, ...access }, signal };
}

function inMirror(app: App, request: Request, ...args: string[]): Promise<string> {
  return git(app, args, callIn(request, stateOf(app).signal));
}

function fetchRefs(app: App, request: Request, ...refspecs: string[]): Promise<void> {
  const options = ["--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
  const args = ["fetch", "--update-shallow", ...options, "--", request.remote.url, ...refspecs];
  const { signal, damaged } = stateOf(app);
  return whileSmall(app, request.mirror, (over) =>
    git(app, args, callIn(request, AbortSignal.any([signal, over]))),
  ).catch((error: unknown) => {
    if (error instanceof TooLarge) damaged.add(request.mirror);
    throw error;
  });
}

/** A repository's packs with their indexes and, if its history is cut short, the file that says where. */
export async function objectFilesOf(repository: string): Promise<string[]> {
  const packs = (await readdir(join(repository, "objects/pack"))).filter((name) =>
    /^pack-\w+\.(?:pack|idx)$/.test(name),
  );
  return [
    ...packs.map((name) => `objects/pack/${name}`),
    ...(existsSync(join(repository, "shallow")) ? ["shallow"] : []),
  ];
}

async function update(app: App, request: Request): Promise<void> {
  const { mirror } = request;
  const { tidy, damaged } = stateOf(app);
  if (damaged.delete(mirror)) await rm(mirror, { recursive: true, force: true });
  await mkdir(mirror, { recursive: true, mode: 0o700 });
  await utimes(mirror, new Date(), new Date());
  if (!tidy.delete(mirror) || !existsSync(join(mirror, "HEAD"))) {
    // What a killed git leaves. No other can be at work here, since a home has one gateway.
    const left = (await readdir(mirror, { recursive: true })).filter((path) =>
      /\.(?:lock|keep)$|\/tmp_\w+$/.test(path),
    );
    for (const path of left) if (!/^refs\/.*(?<!\.lock)$/.test(path)) await rm(join(mirror, path), { force: true });
    await inMirror(app, request, "init", "--quiet", "--bare", "--template=");
  }
  if ((await objectFilesOf(mirror)).length > 2 * MAX_PACKS) {
    await rm(join(mirror, "refs/asked"), { recursive: true, force: true });
    await inMirror(app, request, "repack", "-a", "-d", "-q");
  }
  await fetchRefs(app, request, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*");
  tidy.add(mirror);
}

async function serve(app: App, requests: [Request, ...Request[]]): Promise<void> {
  const [first] = requests;
  await update(app, first).catch(async (error: unknown) => {
    if (!noteDamage(app, first.remote, error)) throw error;
    await update(app, first);
  });
  const format = "--format=%(refname) %(objectname)";
  const listed = await inMirror(app, first, "for-each-ref", format, "refs/heads", "refs/tags");
  const refs = new Map(Array.from(listed.matchAll(/^(.+) (\w+)$/gm), ([, name = "", id = ""]) => [name, id]));
  const groups = Map.groupBy(requests, ({ remote, commit }) => `${remote.ref} ${commit}`).values();
  const found = new Map<Request, Snapshot>();
  const lanes = Array.from({ length: FETCHES_AT_ONCE }, async () => {
    for (const group of groups) {
      try {
        const snapshot = { ...(await resolve(app, group[0] as Request, refs)), refs };
        for (const request of group) found.set(request, snapshot);
      } catch (error) {
        for (const { answer, remote } of group) answer.reject(explainFetch(error, remote));
      }
    }
  });
  await Promise.all(lanes);
  // A plain file server gives its objects one by one.
  const isLoose = (await readdir(join(first.mirror, "objects"))).some((name) => name.length === 2);
  if (isLoose) await inMirror(app, first, "repack", "-d", "-q");
  for (const [{ mirror, into, answer }, snapshot] of found)
    await lendObjects(mirror, into).then(() => answer.resolve(snapshot), answer.reject);
}

/** A branch goes before a tag of the same name, as it does for `git clone`. */
async function resolve(app: App, request: Request, refs: Map<string, string>): Promise<Omit<Snapshot, "refs">> {
  const { ref } = request.remote;
  const isId = /^[\da-f]{40}$/i.test(ref);
  const name = isId ? undefined : [ref, `refs/heads/${ref}`, `refs/tags/${ref}`].find((each) => refs.has(each));
  const branch = name?.match(/^refs\/heads\/(.+)$/)?.[1] ?? null;
  const wanted = request.commit ?? name ?? ref;
  if (branch && !request.commit) return { branch, commit: refs.get(wanted) as string };
  const commitAt = async (revision: string): Promise<string> =>
    (await inMirror(app, request, "rev-parse", "--verify", "--end-of-options", `${revision}^{commit}`)).trim();
  const known = (name ?? /^[\da-f]{7,40}$/i.test(wanted)) && (await commitAt(wanted).catch(() => null));
  if (known) return { branch, commit: known };
  const asked = `refs/asked/${sha256(`${ref} ${wanted}`)}`;
  await fetchRefs(app, request, `+${wanted}:${asked}`);
  return { branch, commit: await commitAt(asked) };
}

/** Links are safe, since no task reaches `into`, and git replaces these files and never changes one. */
async function lendObjects(mirror: string, into: string): Promise<void> {
  for (const path of await objectFilesOf(mirror)) {
    const [source, target] = [join(mirror, path), join(into, path)];
    // The folders may be on another volume.
    await link(source, target).catch(() => copyFile(source, target));
  }
}
