import { findAssignments } from "./assignments.ts";
import { isCredentialName } from "./credential-names.ts";
import { compileRedactPattern } from "./custom-pattern.ts";
import { findEmbeddedImages, holdsImage, IMAGE_OMITTED, isImageUrl, withoutImage } from "./images.ts";
import { createKnownSecretFinder } from "./known-secrets.ts";
import { findPrivateKeys } from "./private-keys.ts";
import { type Finder, MASK, maskFindings, reportMatches } from "./spans.ts";
import { findTokenShapes } from "./token-shapes.ts";

/** No method changes its argument, and each returns that very argument when there is nothing to mask. */
export interface Redactor {
  text(text: string): string;
  /** Walks JSON, and also masks every string under a credential's name. */
  value<T>(value: T): T;
  /** As `value`, and also leaves images out, since nothing in one can be masked. */
  view<T>(value: T): T;
}

/** The `value` of `{name: "DB_PASSWORD", value}`, as lists of headers and of variables are written. */
function isNamedCredential(owner: Record<string, unknown>, key: string): boolean {
  return key === "value" && typeof owner["name"] === "string" && isCredentialName(owner["name"]);
}

function isCredentialFlag(argument: unknown): boolean {
  return typeof argument === "string" && /^--[\w-]+$/.test(argument) && isCredentialName(argument);
}

export function createRedactor(options: { secrets: string[]; patterns: string[] }): Redactor {
  const finders: Finder[] = [
    createKnownSecretFinder(options.secrets),
    findTokenShapes,
    findAssignments,
    findPrivateKeys,
    ...options.patterns.map(compileRedactPattern).map(
      (pattern): Finder =>
        (content, report) =>
          reportMatches(pattern, content, report),
    ),
  ];
  const text = (content: string): string => maskFindings(content, finders);
  const viewFinders = [...finders, findEmbeddedImages];

  function walk(value: unknown, isSecret: boolean, keepImages: boolean): unknown {
    if (typeof value === "string") {
      if (isSecret && value !== "") return MASK;
      if (!isImageUrl(value)) return maskFindings(value, keepImages ? finders : viewFinders);
      return keepImages ? value : IMAGE_OMITTED;
    }
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
    if (Array.isArray(value)) {
      const items = value.map((item, index) => walk(item, isSecret || isCredentialFlag(value[index - 1]), keepImages));
      return items.every((item, index) => Object.is(item, value[index])) ? value : items;
    }
    const owner = value as Record<string, unknown>;
    const isImage = holdsImage(owner);
    if (isImage && !keepImages) return walk(withoutImage(owner), isSecret, keepImages);
    let changed = false;
    const entries = Object.entries(owner).map(([key, item]) => {
      if (isImage && key === "data") return [key, item];
      const hidden = isSecret || isCredentialName(key) || isNamedCredential(owner, key);
      const entry = [text(key), walk(item, hidden, keepImages)];
      changed ||= entry[0] !== key || !Object.is(entry[1], item);
      return entry;
    });
    return changed ? Object.fromEntries(entries) : value;
  }

  return {
    text,
    value: <T>(value: T): T => walk(value, false, true) as T,
    view: <T>(value: T): T => walk(value, false, false) as T,
  };
}
