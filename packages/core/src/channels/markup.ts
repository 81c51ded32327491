import { lexer, type MarkedToken, type Token } from "marked";
import { withinCpuTime } from "../kernel/time-limit.ts";

/** How a service writes what Markdown can say. Each is given text that is escaped already. */
export interface Markup {
  bold(inner: string): string;
  italic(inner: string): string;
  strike(inner: string): string;
  code(inner: string): string;
  block(inner: string, language: string | undefined): string;
  link(label: string, url: string): string;
}

export function escapeAngles(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** `2*3*4` and `__init__` are emphasis to Markdown, and would lose their signs. */
function isLiteral({ type, raw }: Token, before: Token | undefined): boolean {
  if (type !== "em" && type !== "strong") return false;
  return /^__[a-z_]+__$/.test(raw) || /[a-z\d]/i.test(before?.raw.at(-1) ?? "");
}

/** HTML in the text stays text. So does a link to anything but the web, since a service's own links can ping. */
export function render(markdown: string, markup: Markup): string {
  const all = (tokens: Token[]): string =>
    tokens
      .map((token, at) => (isLiteral(token, tokens[at - 1]) ? escapeAngles(token.raw) : one(token as MarkedToken)))
      .join("");
  const ending = (raw: string): string => raw.slice(raw.trimEnd().length);

  function one(token: MarkedToken): string {
    const { type, raw } = token;
    if (type === "strong") return markup.bold(all(token.tokens));
    if (type === "em") return markup.italic(all(token.tokens));
    // One tilde on each side is more often "about" than a deletion.
    if (type === "del" && raw.startsWith("~~")) return markup.strike(all(token.tokens));
    if (type === "codespan") return markup.code(escapeAngles(token.text));
    if (type === "escape") return escapeAngles(token.text);
    if (type === "heading") {
      const plain = token.tokens.map((each, at) =>
        each.type === "strong" && !isLiteral(each, token.tokens[at - 1]) ? (each.text as string) : each.raw,
      );
      return markup.bold(escapeAngles(plain.join(""))) + ending(raw);
    }
    if (type === "paragraph" || (type === "text" && token.tokens)) return all(token.tokens ?? []) + ending(raw);
    if (type === "table") return markup.block(escapeAngles(raw.trimEnd()), undefined) + ending(raw);
    if (type === "code") {
      // More than a language after the fence, such as a file's name, has no place in a service's block.
      const { lang = "" } = token;
      const language = /^[\w+#-]+/.exec(lang)?.[0];
      const caption = lang === (language ?? "") ? "" : `${escapeAngles(lang)}\n`;
      return caption + markup.block(escapeAngles(token.text), language) + ending(raw);
    }
    if ((type === "link" || type === "image") && /^https?:\/\/[^\s"<>|]+$/i.test(token.href)) {
      return (
        markup.link(escapeAngles(token.text || token.href), escapeAngles(token.href)) +
        (token.title ? ` (${escapeAngles(token.title)})` : "")
      );
    }
    if (type === "blockquote" && !/```|~~~/.test(raw))
      return all(token.tokens).trimEnd().replace(/^/gm, "&gt; ") + ending(raw);
    if (type === "list") {
      const items = token.items.map((item) => {
        const marker = token.ordered ? (/\d+[.)]/.exec(item.raw)?.[0] ?? "") : "•";
        const inner = all(item.tokens).trimEnd();
        const holdsCode = /```|~~~/.test(item.raw);
        return `${marker} ${holdsCode ? inner : inner.replaceAll("\n", "\n  ")}`;
      });
      return items.join("\n") + ending(raw);
    }
    return escapeAngles(raw);
  }
  try {
    // The parser is quadratic on some runs of marks. Such a text is sent as it was written.
    return withinCpuTime(() => all(lexer(markdown)).trim()) || escapeAngles(markdown);
  } catch {
    // Nesting deep enough to overflow the parser's stack must not hold up the conversation.
    return escapeAngles(markdown);
  }
}
