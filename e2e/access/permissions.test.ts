import { type ErrorBody, TEAM_ROLES } from "@muster/protocol";
import { afterAll, expect, test } from "vitest";
import { issue, openSocket, trail } from "../support/access.ts";
import { configFor, startGateway, startModel } from "../support/index.ts";
import { addPerson } from "../support/people.ts";
import { agent, MATRIX, NO_KEY, OPEN, session, type Who } from "./matrix.ts";

const model = await startModel(() => "ok");
const gateway = await startGateway({
  config: configFor(model, {
    limits: { keyCallsPerSecond: 100_000 },
    hooks: { enabled: true, token: "the-token-of-the-hooks-0123456789" },
    channels: { webhook: { accounts: { ops: { secret: "s".repeat(32), url: model.url } } } },
  }),
});
afterAll(() => Promise.all([gateway.stop(), model.stop()]));
MATRIX["POST /auth/sign-in"]![1] = { key: gateway.adminKey };

const { paths } = (await (await gateway.fetch("/openapi.json")).json()) as {
  paths: Record<string, Record<string, { "x-trpc-type"?: string }>>;
};
const operations = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([verb, { "x-trpc-type": type }]) => {
    const method = verb.toUpperCase();
    return { name: type ? path.slice("/trpc/".length) : `${method} ${path}`, method, path, type };
  }),
);
type Operation = (typeof operations)[number];

/** Only a missing object or a read-only config may stop a call that the guard let by. Any other failure shows as itself. */
function verdict(error: ErrorBody | undefined): string {
  // An address that keeps failing to authenticate is throttled, which is the same refusal.
  if (error?.type === "rate_limited" && !error.rule?.startsWith("limits.")) return "unauthorized";
  return !error || error.type === "not_found" || error.type === "conflict" ? "allowed" : (error.rule ?? error.type);
}

async function overHttp({ method, path, type }: Operation, key: string | null, input?: object): Promise<string> {
  const query = new URLSearchParams(
    (type && input ? { input: JSON.stringify(input) } : input) as Record<string, string>,
  );
  const response = await (method === "GET"
    ? gateway.fetch(`${path}?${query.toString()}`, { key })
    : gateway.fetch(path, { key, method, body: input ?? {} }));
  const body = await response.text();
  // The link leads to the dashboard.
  if (response.ok || response.redirected) return "allowed";
  const { error } = JSON.parse(body);
  return verdict(type ? error.data : error);
}

async function overWebSocket({ name, type = "" }: Operation, key: string | null, input?: object): Promise<string> {
  using socket = await openSocket(gateway, key);
  const answer = socket.call(type, name, input);
  const frame = await Promise.race([answer, socket.closed.then(() => undefined)]);
  answer.catch(() => {});
  return frame ? verdict(frame.error?.data) : "unauthorized";
}

test("every procedure and route has a row, and every row has one", () => {
  expect(operations.map(({ name }) => name).toSorted()).toEqual(Object.keys(MATRIX).toSorted());
});

test.each(OPEN)("%s gets what the matrix says, and each refusal of a key is audited", async (who) => {
  const issued =
    who === "nobody"
      ? null
      : await issue(gateway, {
          role: who,
          ...(who === "invoker" && { tools: ["*"] }),
          ...(who === "operator" && { hostExec: true }),
        });
  // A member does not see the main session, and a stream of a hidden session waits for it to be made.
  const own = who === "member" && (await issued?.client.api.sessions.create.mutate(agent));
  const got: Record<string, string> = {};
  const wanted: Record<string, string> = {};
  for (const operation of operations) {
    const { name, type } = operation;
    for (const face of [...(type === "subscription" ? [] : [overHttp]), ...(type ? [overWebSocket] : [])]) {
      const cell = `${name} ${face.name}`;
      const [allowed, input] = MATRIX[name] ?? [];
      got[cell] = await face(operation, issued?.key ?? null, own && input === session ? own : input);
      wanted[cell] = allowed?.includes(who) ? "allowed" : issued && allowed !== NO_KEY ? "key.role" : "unauthorized";
    }
  }
  expect(got).toEqual(wanted);
  const rows = issued ? await trail(gateway, { keyId: issued.id, outcome: "denied" }) : [];
  expect(rows).toHaveLength(Object.values(wanted).filter((each) => each === "key.role").length);
});

test.each([...TEAM_ROLES, null])("a person whose role in a team is %s is refused what that role is", async (role) => {
  const team = await gateway.client.api.teams.create.mutate({ name: `team of ${role}`, agents: ["main"] });
  const { key } = await (role ? addPerson(gateway, role, [team, role]) : addPerson(gateway, "alone"));
  // Someone who is in no team may look, and do nothing.
  const holds = (allowed: Who[]) =>
    (role ? [role] : ["viewer", "member"]).every((each) => allowed.includes(each as Who));
  const refused: string[] = [];
  const wanted: string[] = [];
  for (const operation of operations) {
    const [allowed, input] = MATRIX[operation.name]!;
    if (operation.type === "subscription" || allowed === NO_KEY) continue;
    if ((await overHttp(operation, key, input)) === "key.role") refused.push(operation.name);
    if (!holds(allowed)) wanted.push(operation.name);
  }
  expect(refused).toEqual(wanted);
});
