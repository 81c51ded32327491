import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, test } from "vitest";
import { run } from "./harness.ts";

type Piece = [index: number | undefined, id: string | undefined, name: string | undefined, args: unknown];

/** The calls that the loop makes of one reply that is streamed in these pieces. */
async function callsOf(pieces: Piece[]) {
  let replies = 0;
  await using server = createServer((request, response) => {
    if (request.url !== "/v1/chat/completions") return void response.writeHead(404).end();
    const calls = pieces.map(([index, id, name, args]) => ({
      tool_calls: [{ index, id, function: { name, arguments: args } }],
    }));
    const deltas = replies++ === 0 ? calls : [{ content: "done" }];
    const choices = [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason: "stop" }];
    response.writeHead(200, { "content-type": "text/event-stream", connection: "close" });
    response.end(
      `${choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join("")}data: [DONE]\n\n`,
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { calls } = await run(`http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`);
  return calls.map(({ name, arguments: args, flaw }) => (flaw ? "flawed" : `${name} ${JSON.stringify(args)}`));
}

const _ = undefined;
const [one, two] = ['{"n":1}', '{"n":2}'];

test.each<[string, Piece[]]>([
  [
    "one id",
    [
      [0, "a", "echo", one],
      [1, "a", "echo", two],
    ],
  ],
  [
    "one index",
    [
      [0, "a", "echo", one],
      [0, "b", "echo", '{"n"'],
      [0, _, _, ":2}"],
    ],
  ],
  [
    "one id and one index",
    [
      [0, "a", "echo", one],
      [0, "a", "echo", ""],
      [0, _, _, two],
    ],
  ],
  [
    "no id and no index",
    [
      [_, _, "echo", '{"n"'],
      [_, _, _, ":1}"],
      [_, _, "echo", two],
    ],
  ],
  [
    "one id, interleaved",
    [
      [0, "a", "echo", '{"n"'],
      [1, "a", "echo", '{"n"'],
      [0, "a", _, ":1}"],
      [1, "a", _, ":2}"],
    ],
  ],
  [
    "one index, interleaved",
    [
      [0, "a", "echo", '{"n"'],
      [0, "b", "echo", '{"n"'],
      [0, "a", _, ":1}"],
      [0, "b", _, ":2}"],
    ],
  ],
])("two calls under %s both run", async (_name, pieces) => {
  expect(await callsOf(pieces)).toEqual([`echo ${one}`, `echo ${two}`]);
});

test.each<[string, Piece[]]>([
  [
    "whose name comes with every piece",
    [
      [0, "a", "echo", '{"n"'],
      [0, "a", "echo", ":1}"],
      [0, "a", "echo", ""],
    ],
  ],
  [
    "with a new id on every piece",
    [
      [0, "a", "echo", '{"n"'],
      [0, "b", "echo", ":1"],
      [0, "c", _, "}"],
    ],
  ],
  [
    "with a new index on every piece",
    [
      [0, "a", "echo", '{"n"'],
      [1, "a", _, ":1}"],
    ],
  ],
  [
    "that is sent again whole",
    [
      [0, "a", "echo", one],
      [0, "a", "echo", one],
    ],
  ],
  [
    "that opens with {}",
    [
      [0, "a", "echo", "{}"],
      [0, _, _, one],
    ],
  ],
  ["whose arguments are an object", [[0, "a", "echo", { n: 1 }]]],
  ["that is encoded twice", [[0, "a", "echo", JSON.stringify(one)]]],
])("a call %s runs once", async (_name, pieces) => {
  expect(await callsOf(pieces)).toEqual([`echo ${one}`]);
});

test("arguments for no named tool, or cut off, are refused", async () => {
  for (const args of [one + two, '{"n":1', '"text"', "[1]"])
    expect(await callsOf([[0, "a", "echo", args]])).toEqual(["flawed"]);
});
