// Reads a repository through the gateway's guarded git. Nothing is checked out, so no filter, hook or link takes effect.
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { MusterError, type PreviewSkillInput } from "@muster/protocol";
import { git, gitBytes } from "../git.ts";
import { takeSnapshot } from "../mirrors.ts";
import { mirrorsRoot } from "../places.ts";
import { accessTo, canonicalUrl, RemoteDown } from "../remote.ts";
import type { App } from "../../kernel/context.ts";
import type { Entry, Tree } from "../../skills/source.ts";

type Git = NonNullable<PreviewSkillInput["git"]>;
type Blob = Entry & { id: string };

const KINDS: Record<string, Entry["kind"]> = { "100755": "program", "120000": "link", "160000": "submodule" };

/** Takes OpenClaw's `git:owner/repo@ref`, and the address of a folder's page on GitHub. */
export function spellOut(source: Git): { git: Git; skill?: string | undefined } {
  const short = /^git:([\w.-]+\/[\w.-]+?)(?:\.git)?(?:@(\w[\w./-]*))?$/.exec(source.url);
  const page =
    /^https:\/\/github\.com\/([\w.-]+\/[\w.-]+)\/(?:tree|blob)\/(\w[\w.-]*)(?:\/(.*?))??(?:\/SKILL\.md|\/)?$/.exec(
      source.url,
    );
  const [, repository, ref, skill] = short ?? page ?? [];
  return {
    git: repository ? { ...source, url: `https://github.com/${repository}.git`, ref: source.ref ?? ref } : source,
    skill,
  };
}

/** `commit` stands in for what the ref points at now. A secret must be granted to `agentId`. */
export async function withRepository<T>(
  app: App,
  { source, commit, agentId }: { source: Git; commit: string | null; agentId: string },
  work: (tree: Tree<Blob>, commit: string) => Promise<T>,
): Promise<T> {
  const named = {
    url: source.url,
    ref: source.ref ?? "HEAD",
    byAdmin: true,
    ...(source.secret && { secret: source.secret }),
  };
  const remote = { ...named, url: canonicalUrl(named) };
  const { signal } = new AbortController();
  await mkdir(mirrorsRoot(app), { recursive: true, mode: 0o700 });
  const into = await mkdtemp(join(mirrorsRoot(app), "skill-"));
  const call = { cwd: into, env: { GIT_DIR: into }, signal };
  try {
    using held = new DisposableStack();
    const access = await accessTo(app, remote, { agentId, trust: "owner" }, signal, held);
    await git(app, ["init", "--quiet", "--bare", "--template="], call);
    const snapshot = await takeSnapshot(app, { remote, commit, access, into }, signal);
    const listed = await git(app, ["ls-tree", "-r", "-l", "-z", snapshot.commit], call);
    const entries = Array.from(listed.matchAll(/(\d+) \w+ (\w+) +(\S+)\t([^\0]*)\0/g), (line): Blob => {
      const [, mode = "", id = "", size, path = ""] = line;
      return { id, path, bytes: Number(size) || 0, kind: KINDS[mode] ?? "file" };
    });
    async function read(blobs: Blob[]): Promise<Buffer[]> {
      const input = blobs.map(({ id }) => `${id}\n`).join("");
      const printed = await gitBytes(app, ["cat-file", "--batch"], { ...call, input });
      let at = 0;
      return blobs.map(({ bytes }) => {
        const start = printed.indexOf("\n", at) + 1;
        at = start + bytes + 1;
        return printed.subarray(start, start + bytes);
      });
    }
    return await work({ entries, read }, snapshot.commit);
  } catch (error) {
    throw error instanceof RemoteDown ? new MusterError("unavailable", error.message) : error;
  } finally {
    await rm(into, { recursive: true, force: true });
  }
}
