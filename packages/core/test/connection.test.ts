import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { query, startCompanyPostgres } from "../../../e2e/support/company-postgres.ts";
import { makeIdentity } from "../../../e2e/support/stand-ins.ts";
import { resolveConnection } from "../src/kernel/connection.ts";

const run = promisify(execFile);
const { folder, port, own, binaries, stop } = await startCompanyPostgres();
const other = await makeIdentity(folder, "other");
afterAll(stop);

const IS_SECURE = "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const env = { HOME: folder };
const byPsql = (url: string) =>
  run(join(binaries, "psql"), ["-XAtw", "-c", IS_SECURE, url], { env }).then(
    ({ stdout }) => stdout.trim(),
    () => "refused",
  );
const byMuster = (url: string) =>
  resolveConnection(url, env)
    .then((connection) => query(connection, IS_SECURE))
    .then(
      ({ rows }) => rows[0].ssl,
      () => "refused",
    );

test.for(["", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"])(
  "sslmode=%s connects where psql does, and as securely",
  async (mode) => {
    const roots = ["", `sslrootcert=${own.file}`, `sslrootcert=${other.file}`];
    const clientCertificate = `sslcert=${own.file}&sslkey=${folder}/company.key`;
    // The certificate does not name the second address.
    const places = ["secure@127.0.0.1", "secure@127.0.0.2", "plain@127.0.0.1", "either@localhost"];
    const urlOf = (place: string, more: string) =>
      `postgres://${place}:${port}/postgres?${[mode && `sslmode=${mode}`, more].filter(Boolean).join("&")}`;
    const urls = places.flatMap((place) => roots.map((root) => urlOf(place, root)));
    const seen = new Set<string>();
    for (const url of [...urls, urlOf("company@127.0.0.1", clientCertificate)]) {
      const [expected, found] = await Promise.all([byPsql(url), byMuster(url)]);
      expect(found, url).toBe(expected);
      seen.add(expected);
    }
    expect(seen).toContain(mode === "disable" ? "false" : "true");
  },
);

test("a missing file and a misspelt mode are each named", async () => {
  const url = `postgres://secure@127.0.0.1:${port}/postgres`;
  await expect(resolveConnection(`${url}?sslrootcert=${folder}/absent`, env)).rejects.toThrow("sslrootcert");
  await expect(resolveConnection(`${url}?sslmode=required`, env)).rejects.toThrow("must be one of");
});
