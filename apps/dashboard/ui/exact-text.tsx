import type { ReactNode } from "react";

/** Controls, bidi marks, characters of no width, and whatever else passes for a space. */
const UNSEEN = /([\p{C}\p{Default_Ignorable_Code_Point}\u2800]|[^\P{Z} ])/u;

/** Those, and whatever could pass for a plain letter, quote or dash. */
const NOT_PLAIN = /([^ -~])/u;

function nameOf(character: string): string {
  if (character === "\n") return "↵";
  if (character === "\t") return "⇥";
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** Shows every character, in the order that a shell reads them, and never clips. `strict` is for what will run. */
export function ExactText({ text, strict }: { text: string; strict?: boolean }): ReactNode {
  return (
    <code
      dir="ltr"
      className="text-xs leading-5 wrap-anywhere whitespace-break-spaces [font-variant-ligatures:none] [unicode-bidi:isolate-override]"
    >
      {text.split(strict ? NOT_PLAIN : UNSEEN).map((part, index) =>
        index % 2 === 0 ? (
          part
        ) : (
          <span key={index}>
            {!UNSEEN.test(part) && part}
            <mark className="mx-px rounded-sm bg-warn/15 px-0.5 text-warn">{nameOf(part)}</mark>
            {part === "\n" && <br />}
          </span>
        ),
      )}
    </code>
  );
}
