import type { ConfigDocument } from "@muster/protocol";
import { isCredentialName } from "../../kernel/redaction/credential-names.ts";
import type { Redactor } from "../../kernel/redaction/redactor.ts";
import { MASK } from "../../kernel/redaction/spans.ts";
import { configError, type Path } from "../config-error.ts";

const VARIABLE = /^(?:Bearer )?\$\{(?:secret:)?\w+\}$/;

/** Rewrites each string of a document, given the one at the same place in another. List items pair by id. */
function mapStrings(
  value: unknown,
  other: unknown,
  path: Path,
  change: (text: string, other: unknown, path: Path) => string,
): unknown {
  if (typeof value === "string") return change(value, other, path);
  if (typeof value !== "object" || value === null) return value;
  if (!Array.isArray(value)) {
    const others = (other ?? {}) as ConfigDocument;
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, mapStrings(item, others[key], [...path, key], change)]),
    );
  }
  const others = (Array.isArray(other) ? other : []) as ({ id?: unknown } | null)[];
  return (value as typeof others).map((item, index) => {
    const paired = item?.id === undefined ? others[index] : others.find((each) => each?.id === item.id);
    return mapStrings(item, paired, [...path, index], change);
  });
}

/** Goes by place as well as by value, since an old revision holds credentials that this gateway never loaded. */
function maskText(redactor: Redactor, text: string, path: Path): string {
  if (VARIABLE.test(text)) return text;
  const secret = isCredentialName(String(path.findLast((key) => typeof key === "string"))) || path.at(-2) === "headers";
  return secret && text ? MASK : redactor.text(text);
}

/** With `before`, a credential that differs from the one there says so, and so shows in a diff. */
export function maskDocument(redactor: Redactor, document: ConfigDocument, before?: ConfigDocument): ConfigDocument {
  return mapStrings(document, before, [], (text, old, path) => {
    const masked = maskText(redactor, text, path);
    return masked !== text && typeof old === "string" && old !== text ? `${masked} (changed)` : masked;
  }) as ConfigDocument;
}

/** Puts back the stored value wherever an edit still has its mask, so that no mask is ever stored. */
export function unmaskDocument(redactor: Redactor, edited: ConfigDocument, stored: ConfigDocument): ConfigDocument {
  return mapStrings(edited, stored, [], (text, old, path) => {
    if (!text.includes(MASK) || text === old) return text;
    if (typeof old === "string" && maskText(redactor, old, path) === text) return old;
    throw configError(path, `${MASK} stands for a stored credential, and none matches here; give the whole value`);
  }) as ConfigDocument;
}

/** A unified diff of the two as they are shown. */
export async function diffDocuments(
  redactor: Redactor,
  before: ConfigDocument,
  after: ConfigDocument,
  names: [string, string],
): Promise<string> {
  const text = (document: ConfigDocument): string => `${JSON.stringify(document, null, 2)}\n`;
  const { createTwoFilesPatch } = await import("diff");
  return createTwoFilesPatch(
    ...names,
    text(maskDocument(redactor, before)),
    text(maskDocument(redactor, after, before)),
  );
}
