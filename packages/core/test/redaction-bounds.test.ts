import { randomBytes } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compileRedactPattern, linearForm } from "../src/kernel/redaction/custom-pattern.ts";
import { createRedactor, redactAnySize } from "../src/kernel/redaction/redactor.ts";
import { MASK, maskFindings, reportMatches } from "../src/kernel/redaction/spans.ts";

const EMAIL = String.raw`[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}`;
const SECRET = "s3cr3t-0123456789";
const withPattern = (pattern: string) => createRedactor({ secrets: [SECRET], patterns: [pattern] });

test("an e-mail pattern reads a megabyte of hex, which would take an engine that backtracks many minutes", () => {
  const hex = randomBytes(500_000).toString("hex");
  expect(withPattern(EMAIL).text(`${hex} ann@example.com`) === `${hex} ${MASK}`).toBe(true);
});

test("a pattern masks what JavaScript's engine finds, whichever engine runs it", async () => {
  const linear = [EMAIL, String.raw`/\bid-\d+\b/i`, String.raw`(?<=id-)\S+`, "/a.b/s", "a.*?b", String.raw`/\p{Lu}+/u`];
  const others = [String.raw`id(?=-\d)`, String.raw`(\w)\1`, "/^a.*b$/m"];
  const isLinear = (pattern: string) => linearForm(compileRedactPattern(pattern)) !== null;
  expect([...linear, ...others].filter(isLinear)).toEqual(linear);
  const unit = fc.constantFrom("a", "b", "id-", "ID-", "7", "@", ".", "co", " ", "\n", "\r\n", "É", "\0", "\u00a0");
  for (const pattern of [...linear, ...others]) {
    const { text } = withPattern(pattern);
    const native = compileRedactPattern(pattern);
    await fc.assert(
      fc.property(fc.string({ unit, maxLength: 120, size: "max" }), (each) => {
        expect(text(each)).toBe(maskFindings(each, [(content, report) => reportMatches(native, content, report)]));
      }),
      { seed: 16 },
    );
  }
});

test.each([
  ["backtracks for ever", String.raw`(?=x)(x+)+y`, "x".repeat(60), "xxy"],
  ["reads to the end for each match", "x.*y|x", "x ".repeat(50_000), "x"],
])("a text is masked whole if a pattern %s on it, and the next text is read as usual", (_, pattern, slow, match) => {
  const { value } = withPattern(pattern);
  expect(value([slow, `see ${match} here`])).toEqual([MASK, `see ${MASK} here`]);
});

test("a brief leaves no part of a secret at its cut, and keeps the short values beside a long one", () => {
  const { brief } = withPattern(EMAIL);
  for (let lead = 3480; lead <= 3500; lead++) {
    const { content, path } = brief({ content: `${" ".repeat(lead)}${SECRET}${" ".repeat(300_000)}`, path: "a.txt" });
    expect(content.trim()).toMatch(/^(\[redacted\] *)?\[\.\.\. \d+ characters left out \.\.\.\]$/);
    expect(path).toBe("a.txt");
  }
  expect(brief(`PASSWORD=${"z".repeat(1_000_000)}`)).not.toContain("z");
  expect(brief(Array<number>(1_000_000).fill(0)).at(-1)).toMatch(/items left out/);
});

test("a large view is made in a thread, with the same secrets and patterns", async () => {
  const redactor = withPattern(EMAIL);
  const value = { text: `${"word ".repeat(60_000)}${SECRET} ann@example.com`, token: "abc" };
  const onLoop = { ...redactor, view: () => expect.unreachable() };
  expect(await redactAnySize(onLoop, "view", value)).toEqual({
    text: `${"word ".repeat(60_000)}${MASK} ${MASK}`,
    token: MASK,
  });
});

test("a pattern that is too large to run is refused when it is compiled, not when it is first needed", () => {
  expect(() => compileRedactPattern("a".repeat(100_000))).toThrow("too large");
});
