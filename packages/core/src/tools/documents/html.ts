// A page's main content, by Readability.
import { Readability } from "@mozilla/readability";
import { parseHTML } from "linkedom";
import TurndownService from "turndown";
import type { Document, Source } from "./parse.ts";

/** What is used of the DOM, whose own types the server does not load. */
interface Node {
  nodeType: number;
  nodeName: string;
  textContent: string;
  innerHTML: string;
  childNodes: Iterable<Node>;
  parentNode: Node | null;
  previousElementSibling: Node | null;
  children: ArrayLike<Node>;
  getAttributeNames(): Iterable<string>;
  getAttribute(name: string): string | null;
  setAttribute(name: string, value: string): void;
  querySelector(selector: string): Node | null;
  querySelectorAll(selector: string): Node[];
  append(node: Node): void;
  remove(): void;
}

/** Readability's time grows much faster than a page does. Past these, all of the page's text is given. */
const [MAX_ELEMENTS, MAX_DEPTH] = [30_000, 120];
/** Each look-up walks all of an element's attributes. */
const MAX_ATTRIBUTES = 20;
const [ELEMENT, TEXT] = [1, 3];
const UNSEEN = "script, style, noscript, template, svg, iframe, title, [hidden]";
const PARAGRAPH = /^(?:P|H[1-6]|PRE|BLOCKQUOTE|UL|OL|DL|TABLE|FIGURE|HR)$/;
const LINE = /^(?:BR|DIV|LI|TR|D[TD]|SECTION|ARTICLE|MAIN|NAV|ASIDE|HEADER|FOOTER|FIGCAPTION|CAPTION|SUMMARY|ADDRESS)$/;

/** Linkedom adds no `html` or `body` that a page leaves out, and keeps what strays from them where it stands. */
function parse(html: string, url: string): Node {
  const inner = html.replaceAll(/<\/?(?:html|head|body|!doctype)(?=[\s>])[^<>]*>/gi, "");
  const { document } = parseHTML(`<html><head></head><body>${inner}</body></html>`) as unknown as { document: Node };
  // It also keeps the letter case of attributes, so `HREF` would be no link.
  for (const node of document.querySelectorAll("*"))
    for (const name of [...node.getAttributeNames()].slice(0, MAX_ATTRIBUTES).filter((each) => /^[A-Z]/.test(each)))
      node.setAttribute(name.toLowerCase(), node.getAttribute(name) ?? "");
  const title = document.querySelector("title");
  if (title) document.querySelector("head")?.append(title);
  for (const node of document.querySelectorAll("template")) node.remove();
  const base = URL.parse(document.querySelector("base[href]")?.getAttribute("href") ?? "", url)?.href ?? url;
  for (const link of document.querySelectorAll("a[href]"))
    link.setAttribute("href", URL.parse(link.getAttribute("href") ?? "", base)?.href ?? "");
  for (const image of document.querySelectorAll("img[src]"))
    image.setAttribute("src", URL.parse(image.getAttribute("src") ?? "", base)?.href ?? "");
  return document;
}

function isTractable(document: Node): boolean {
  const depths = new Map<Node | null, number>();
  return document.querySelectorAll("*").every((element) => {
    const depth = (depths.get(element.parentNode) ?? 0) + 1;
    return depth <= MAX_DEPTH && depths.set(element, depth).size <= MAX_ELEMENTS;
  });
}

/** It keeps a stack of its own, since a page can be nested deeper than calls can. */
function plainText(root: Node): string {
  const parts: string[] = [];
  let gap = "";
  const stack: (Node | string)[] = [root];
  for (let next = stack.pop(); next !== undefined; next = stack.pop()) {
    if (typeof next === "string") {
      const order = ["", " ", "\t", "\n", "\n\n"];
      if (order.indexOf(next) > order.indexOf(gap)) gap = next;
    } else if (next.nodeName === "PRE") {
      parts.push("\n\n", next.textContent.trimEnd());
      gap = "\n\n";
    } else if (next.nodeType === TEXT) {
      const text = next.textContent.replaceAll(/\s+/g, " ");
      if (text.startsWith(" ")) gap ||= " ";
      if (!text.trim()) continue;
      parts.push(gap, text.trim());
      gap = text.endsWith(" ") ? " " : "";
    } else if (next.nodeType === ELEMENT) {
      const name = next.nodeName.toUpperCase();
      const edge = PARAGRAPH.test(name) ? "\n\n" : LINE.test(name) ? "\n" : /^T[DH]$/.test(name) ? "\t" : "";
      stack.push(edge);
      for (const child of [...next.childNodes].reverse()) stack.push(child);
      stack.push(edge);
    }
  }
  return parts.join("").trim();
}

/** A table of data has no table in it, and more than one column. */
function isDataRow(row: Node | null): boolean {
  return row?.nodeName === "TR" && row.children.length > 1 && !row.querySelector("table");
}

function markdownOf(root: Node): string {
  const service = new TurndownService({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" });
  const rule = (filter: (node: Node) => boolean, replacement: (content: string, node: Node) => string): unknown =>
    service.addRule("own", { filter, replacement } as unknown as TurndownService.Rule);
  // A model reads this, and would copy the backslash out of `snake\_case`.
  service.escape = (text) => text;
  rule(
    (node) => node.nodeName === "PRE",
    (_, { textContent }) => {
      const fence = textContent.includes("```") ? "~~~~" : "```";
      return `\n\n${fence}\n${textContent.trimEnd()}\n${fence}\n\n`;
    },
  );
  rule(
    (node) => node.nodeName === "IMG" && !node.getAttribute("src")?.startsWith("http"),
    (_, node) => node.getAttribute("alt") ?? "",
  );
  rule(
    (node) => /^T(?:HEAD|BODY|FOOT)$/.test(node.nodeName),
    (content) => content,
  );
  rule(isDataRow, (_, row) => {
    const cells = Array.from(row.children, (cell) =>
      service.turndown(cell.innerHTML).replaceAll(/\s+/g, " ").replaceAll("|", "\\|"),
    );
    const isFirst = !row.previousElementSibling && !row.parentNode?.previousElementSibling?.querySelector("tr");
    return `\n| ${cells.join(" | ")} |${isFirst ? `\n|${" --- |".repeat(cells.length)}` : ""}`;
  });
  return service.turndown(root.innerHTML);
}

function wholeBody(document: Node): Node {
  for (const node of document.querySelectorAll(UNSEEN)) node.remove();
  return document.querySelector("body") as Node;
}

export function readHtml(html: string, { name: url, markdown }: Source): Document {
  const document = parse(html, url);
  const title = document.querySelector("title")?.textContent.trim() ?? "";
  if (!isTractable(document)) return { title, text: plainText(wholeBody(document)) };
  const article = new Readability<Node>(document as never, { serializer: (node) => node as unknown as Node }).parse();
  // Readability has changed the document by now.
  const main = article?.content?.textContent.trim() ? article.content : wholeBody(parse(html, url));
  return { title: article?.title || title, text: markdown ? markdownOf(main) : plainText(main) };
}
