import { posix } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { inputFilesSchema } from "../src/files.ts";

test("an accepted path names one file inside the folder, and none of git's", () => {
  const piece = fc.constantFrom("a", "é", ".", "..", "/", "./", "\\", ".git", ".GIT", "\0", " ");
  let accepted = 0;
  void fc.assert(
    fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
      const path = inputFilesSchema.safeParse([{ path: pieces.join(""), text: "" }]).data?.[0]?.path;
      if (path === undefined) return;
      accepted++;
      expect(posix.resolve("/work", path)).toBe(`/work/${path}`);
      expect(path.toLowerCase().split("/")).not.toContain(".git");
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(accepted).toBeGreaterThan(100);
});
