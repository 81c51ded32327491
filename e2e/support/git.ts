import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { devNull, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";

/** A file's text, or where a link leads. */
type Files = Record<string, string | Buffer | { link: string }>;

export interface Repository extends AsyncDisposable {
  /** A clone with a work tree, which is also what the server serves. */
  path: string;
  url: string;
  /** For `git.allowedHosts` or a secret's `hosts`. */
  host: string;
  requests: IncomingMessage[];
  /** With one, a request must carry it as its password. */
  token: string | null;
  /** Sees each request first. If it returns true, it has answered. */
  intercept: ((response: ServerResponse) => unknown) | null;
  git(...args: string[]): Promise<string>;
  /** Commits on the branch, which starts from `main` if it is new. Returns the commit. */
  commit(branch: string, files: Files): Promise<string>;
}

const ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: devNull,
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/** A repository on loopback, served by git's own `http-backend`. */
export async function startRepository(first: Files): Promise<Repository> {
  const root = await mkdtemp(join(tmpdir(), "muster-git-"));
  const path = join(root, "app.git");
  await mkdir(path);

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url = "", method, headers } = request;
    repository.requests.push(request);
    if ((await repository.intercept?.(response)) === true) return;
    const login = Buffer.from(headers.authorization?.split(" ")[1] ?? "", "base64").toString();
    if (repository.token && login.split(":")[1] !== repository.token)
      return void response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    const [PATH_INFO, QUERY_STRING] = url.split("?");
    const env = {
      ...ENV,
      PATH_INFO,
      QUERY_STRING,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REQUEST_METHOD: method,
      CONTENT_TYPE: headers["content-type"],
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
      GIT_PROTOCOL: headers["git-protocol"]?.toString(),
    };
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(backend.stdin.on("error", () => {}));
    const answer = await buffer(backend.stdout);
    const end = answer.indexOf("\r\n\r\n");
    const head = answer.toString("latin1", 0, end);
    const type = /^Content-Type: (.+)/im.exec(head)?.[1] ?? "text/plain";
    response.writeHead(Number(/^Status: (\d+)/m.exec(head)?.[1] ?? 200), { "content-type": type });
    response.end(answer.subarray(end + 4));
  }

  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const git = async (...args: string[]): Promise<string> =>
    (await promisify(execFile)("git", args, { cwd: path, env: ENV })).stdout.trim();

  async function commitHere(files: Files): Promise<string> {
    for (const [name, content] of Object.entries(files)) {
      await mkdir(dirname(join(path, name)), { recursive: true });
      if (typeof content === "object" && "link" in content) await symlink(content.link, join(path, name));
      else await writeFile(join(path, name), content);
    }
    await git("add", "--all");
    await git("commit", "--quiet", "--message=Change");
    return git("rev-parse", "HEAD");
  }

  const repository: Repository = {
    path,
    url: `http://${host}/app.git`,
    host,
    requests: [],
    token: null,
    intercept: null,
    git,
    async commit(branch, files) {
      await git("switch", branch).catch(() => git("switch", "--create", branch));
      return commitHere(files).finally(() => git("switch", "main"));
    },
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
      await rm(root, { recursive: true, force: true });
    },
  };
  await git("init", "--quiet", "--initial-branch=main");
  await commitHere(first);
  return repository;
}
