import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { marked, type Token } from "marked";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "../..");
const pages = globSync(["*.md", "{docs,examples}/**/*.md"], { cwd: root });
const read = (file: string) => readFileSync(join(root, file), "utf8");

function tokensOf(page: string) {
  const tokens: Token[] = [];
  void marked.walkTokens(marked.lexer(read(page)), (token) => void tokens.push(token));
  return tokens;
}

/** As GitHub makes them. */
function anchorsOf(page: string) {
  return tokensOf(page)
    .flatMap((token) => (token.type === "heading" ? [token.text as string] : []))
    .map((heading) =>
      heading
        .toLowerCase()
        .replace(/[^\p{L}\p{N}_ -]/gu, "")
        .replaceAll(" ", "-"),
    );
}

function linksOf(page: string) {
  return tokensOf(page)
    .flatMap((token) => (token.type === "link" || token.type === "image" ? [token.href as string] : []))
    .filter((href) => !URL.canParse(href))
    .map((href) => {
      const [path, anchor] = href.split("#");
      return { href, file: path ? join(dirname(page), path) : page, anchor };
    });
}

test("every relative link and anchor resolves", () => {
  const broken = pages.flatMap((page) =>
    linksOf(page)
      .filter(({ file, anchor }) => !existsSync(join(root, file)) || (anchor && !anchorsOf(file).includes(anchor)))
      .map(({ href }) => `${page}: ${href}`),
  );
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  const linked = linksOf("README.md").map(({ file }) => file);
  expect(pages.filter((page) => !linked.includes(page))).toEqual(["README.md"]);
});
