import { afterAll, expect, test } from "vitest";
import { cliPage } from "../reference/cli.ts";
import { Compiler } from "../reference/compiler.ts";
import { configPage } from "../reference/config.ts";
import { proceduresPage } from "../reference/procedures.ts";
import { toolsPage } from "../reference/tools.ts";

const PAGES = { config: configPage, procedures: proceduresPage, tools: toolsPage, cli: cliPage };

const compiler = new Compiler();
afterAll(() => compiler[Symbol.dispose]());

test.each(Object.entries(PAGES))(
  "docs/reference/%s.md is current; `npm run docs` writes it again",
  { timeout: 180_000 },
  (name, write) => expect(write(compiler)).toMatchFileSnapshot(`../../docs/reference/${name}.md`),
);

test("every config key says what it means", () => {
  const [keys = ""] = configPage().split("## Built-in providers");
  expect(keys.split("\n").filter((line) => line.endsWith("|  |"))).toEqual([]);
});
