import * as fc from "fast-check";
import { expect, test } from "vitest";
import { headAndTail, OutputBuffer } from "../src/index.ts";

const seeded = { seed: 1, numRuns: 300 };
const GAP = /\n\[\.\.\. (\d+) bytes left out \.\.\.\]\n/;
const anyText = fc.string({ unit: "binary", maxLength: 300, size: "max" });

test("stays within the bound, keeps whole characters and counts what it left out", async () => {
  await fc.assert(
    fc.property(anyText, fc.integer({ min: 40, max: 600 }), (input, max) => {
      const { text, truncated } = headAndTail(input, max);
      const [head = "", leftOut = 0, tail = ""] = text.split(GAP);
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(max);
      expect(truncated).toBe(Buffer.byteLength(input) > max);
      expect(input.startsWith(head) && input.endsWith(tail)).toBe(true);
      expect(Buffer.byteLength(head + tail) + Number(leftOut)).toBe(Buffer.byteLength(input));
    }),
    seeded,
  );
});

test.each(["\n", " ", '","'])("never halves a word that ends in %j", (separator) => {
  const word = "key-0123456789abcdef";
  for (let max = 200; max < 260; max++) {
    expect(
      headAndTail((word + separator).repeat(50), max)
        .text.replace(GAP, "")
        .replaceAll(word, ""),
    ).not.toMatch(/\w/);
  }
});

test("a buffer gives what cutting the whole stream would, however it is chunked", async () => {
  await fc.assert(
    fc.property(anyText, fc.integer({ min: 1, max: 500 }), fc.integer({ min: 50, max: 400 }), (input, step, max) => {
      const bytes = Buffer.from(input);
      const buffer = new OutputBuffer(max);
      for (let at = 0; at < bytes.length; at += step) buffer.push(bytes.subarray(at, at + step));
      expect(buffer.text(max)).toBe(headAndTail(input, max).text);
    }),
    seeded,
  );
});

test("measures and cuts invalid bytes as the text that they become", async () => {
  await fc.assert(
    fc.property(fc.uint8Array({ maxLength: 300, size: "max" }), fc.integer({ min: 40, max: 300 }), (bytes, max) => {
      const buffer = new OutputBuffer(300);
      buffer.push(Buffer.from(bytes));
      const text = Buffer.from(bytes).toString();
      expect([buffer.textBytes, buffer.text(max)]).toEqual([Buffer.byteLength(text), headAndTail(text, max).text]);
    }),
    seeded,
  );
});
