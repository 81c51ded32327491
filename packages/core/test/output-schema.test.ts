import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../src/kernel/limits.ts";
import { outputCheck, readOutput } from "../src/tasks/output-schema.ts";

const read = async (schema, reply: string) => readOutput(reply, await outputCheck(schema, DEFAULT_LIMITS));

test.for([
  [{ type: "objekt" }, "/type must be"],
  [{ $ref: "#/$defs/missing" }, "can't resolve reference"],
  [{ $ref: "https://example.com/schema.json" }, "can't resolve reference"],
  [{ $ref: "#" }, "refers to itself"],
  [{ pattern: "(" }, "Invalid regular expression"],
  [{ description: "x".repeat(100_001) }, "longer than 100000"],
] as const)("a schema that cannot be used is refused with its cause: %#", async ([schema, cause]) => {
  await expect(outputCheck(schema, DEFAULT_LIMITS)).rejects.toMatchObject({
    type: "invalid_request",
    message: expect.stringContaining(cause),
  });
});

test.for([
  ["draft 2020", { prefixItems: [{ type: "number" }] }, "[1]", '["1"]'],
  ["draft 7", { $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: "number" }] }, "[1]", '["1"]'],
  ["draft 7, unnamed", { items: [{ $ref: "#/definitions/n" }], definitions: { n: { type: "number" } } }, "[1]", "[[]]"],
  ["recursion", { type: "array", items: { $ref: "#" } }, "[[[]]]", "[[1]]"],
  ["a format", { format: "date", "x-unknown": 1 }, '"2027-01-02"', '"2027-13-02"'],
  ["a pattern from another engine", { pattern: String.raw`^\w\-\w$` }, '"a-b"', '"ab"'],
  ["a pattern that backtracks", { pattern: "^(a+)+$" }, '"aa"', `"${"a".repeat(60)}!"`],
  ["$async", { $async: true, type: "number" }, "1", "null"],
  ["inherited names", { required: ["toString"] }, '{"toString":1}', "{}"],
  ["a number that JSON cannot give back", { type: "number" }, "1e9", "1e999"],
  ["depth", {}, "[[]]", "[".repeat(100) + "]".repeat(100)],
  ["JSON amid prose", {}, "{}", "I cannot. It would look like {}"],
  ["two code blocks", {}, "{}", "```json\n{}\n```\nor\n```json\n[]\n```"],
] as const)("%s", async ([, schema, good, bad]) => {
  expect(await read(schema, good)).toEqual({ json: good });
  expect(await read(schema, bad)).toEqual({ fault: expect.any(String) });
});
