import { expect, test } from "vitest";
import { parseDocument } from "../src/tools/documents/parse.ts";

const PAGE = `<html><head><title>tides</title><base href="/port/"></head><body><p>see <a href="next">the next page</a>.
  <p hidden>a draft<p><img src="map.png" alt="map"></body></html>`;
const read = (html: string) =>
  parseDocument({
    name: "http://site.test/a",
    kind: "html",
    bytes: Buffer.from(html),
    markdown: true,
    enough: { chars: 999 },
  });

test("a page whose markup is in capitals reads as the same page in small letters", async () => {
  const capitals = PAGE.replaceAll(/<\/?\w+| (?:href|src|alt|hidden)\b/g, (name) => name.toUpperCase());
  const page = await read(capitals);
  expect(page.text).toContain("(http://site.test/port/next)");
  expect(page).toEqual(await read(PAGE));
});
