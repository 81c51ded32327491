import assert from "node:assert/strict";
import type { InvokeOutput, Page } from "@muster/protocol";
import { type Chat, chatWith, invoke, plainTurn, post } from "../calls.ts";
import { CLIENTS, columns, inTurns, median, type Operation, repeat, type Scenario } from "../measure.ts";
import { size } from "../size.ts";
import { openSocket, overHttp, sendAndWait, type Trpc } from "../trpc-calls.ts";

interface Face {
  name: string;
  /** In a new session. */
  chat(id: number): Chat;
  invoke(tool: string, parameters: object): Promise<InvokeOutput>;
  /** Absent from REST, which has no route for the lists. */
  trpc?: Trpc;
}

const ROWS = 20;
const HISTORY = "agent:main:history";
const WARM_UP = { calls: 10, seconds: 1 };
const ROUNDS = { calls: size(50, 15), seconds: size(4, 1) };

/** Lines of ten words that all differ, since repeated ones would flatter search and compression. */
function prose(kilobytes: number): string {
  const word = (_: unknown, n: number): string => `w${(1e7 + n * 7919).toString(36)}xyz${n % 10 === 9 ? "\n" : " "}`;
  return Array.from({ length: kilobytes * 100 }, word).join("");
}

function trpcFace(name: string, trpc: Trpc): Face {
  return {
    name,
    trpc,
    chat: (id) => sendAndWait(trpc, `agent:main:s${id}`),
    invoke: (tool, parameters) => trpc("mutation", "tools.invoke", { tool, parameters }),
  };
}

function list(path: string, input: object = {}): (face: Face, scale: number) => Operation | undefined {
  return ({ trpc }, scale) =>
    trpc &&
    (async () => {
      const { items } = await trpc<Page<unknown>>("query", path, { ...input, limit: ROWS * scale });
      assert.equal(items.length, ROWS * scale);
    });
}

const OPERATIONS: Record<string, (face: Face, scale: number) => Operation | undefined> = {
  "A turn, 2 KB message": (face, scale) => {
    const text = prose(2 * scale);
    return (id) => plainTurn((message) => face.chat(id)(`${message}\n${text}`), id);
  },
  "write, 4 KB": (face, scale) => {
    const content = prose(4 * scale);
    // The bash row reads these files back, and so checks what is written here.
    return async () => assert.ok((await face.invoke("write", { path: `text${scale}`, content })).ok);
  },
  "bash, 4 KB of output": (face, scale) => {
    const stdout = prose(4 * scale);
    return async () => {
      const { result } = await face.invoke("bash", { command: `cat text${scale}` });
      assert.partialDeepStrictEqual(result.details, { stdout });
    };
  },
  "sessions_list, 20 rows": (face, scale) => async () => {
    const { result } = await face.invoke("sessions_list", { limit: ROWS * scale });
    assert.partialDeepStrictEqual(result.details, { count: ROWS * scale });
  },
  "sessions.list, 20 rows": list("sessions.list"),
  "sessions.history, 20 rows": list("sessions.history", { sessionKey: HISTORY }),
  "tasks.list, 20 rows": list("tasks.list"),
  "audit.list, 20 rows": list("audit.list"),
};

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start({ tools: { sessions: { visibility: "all" } } });
  using socket = await openSocket(gateway);
  const rest: Face = {
    name: "REST",
    chat: () => chatWith(gateway),
    invoke: (tool, parameters) => post(gateway, "/v1/tools/invoke", { tool, parameters }),
  };
  const faces = [rest, trpcFace("HTTP", overHttp(gateway)), trpcFace("WebSocket", socket.call)];

  const fill = (operation: Operation, calls: number): Promise<unknown> =>
    repeat(operation, { calls, seconds: Infinity }, CLIENTS);
  await fill((id) => plainTurn(rest.chat(id), id), ROWS * 10);
  await repeat((id) => plainTurn(sendAndWait(socket.call, HISTORY), id), { calls: ROWS * 5, seconds: Infinity });
  await fill(async () => assert.ok(await invoke(gateway, "session_status", {})), ROWS * 10);

  report("p50 in ms", columns([...faces.map(({ name }) => name), "gap"]));
  const gaps: [number, string][] = [];
  const growths: [number, string][] = [];
  for (const [name, operationFor] of Object.entries(OPERATIONS)) {
    const offering = faces.filter((face) => operationFor(face, 1));
    const operations = [1, 10].flatMap((scale) => offering.map((face) => operationFor(face, scale)!));
    await inTurns(operations, WARM_UP);
    const medians = (await inTurns(operations, ROUNDS)).map(median);
    const [small, large] = [medians.slice(0, offering.length), medians.slice(offering.length)];
    for (const [label, row] of [[name, small] as const, [`${name}, ten times`, large] as const]) {
      const gap = Math.max(...row) / Math.min(...row);
      gaps.push([gap, `${label}, ${offering[row.indexOf(Math.max(...row))]!.name}`]);
      report(label, columns([...faces.map((face) => row[offering.indexOf(face)]?.toFixed(1) ?? ""), gap.toFixed(2)]));
    }
    offering.forEach((face, index) => growths.push([large[index]! / small[index]!, `${name}, ${face.name}`]));
  }
  report("The worst gap between faces", worst(gaps));
  report("The worst growth at ten times the size", worst(growths));
};

function worst(ratios: [number, string][]): string {
  const [ratio, where] = ratios.toSorted(([a], [b]) => b - a)[0]!;
  return `${ratio.toFixed(2)} (${where})`;
}
