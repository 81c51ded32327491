import { createPatch } from "diff";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { Button } from "../button.tsx";
import { Diff } from "../diff.tsx";
import { Notice } from "../notice.tsx";
import type { AnyForm } from "./binding.ts";
import type { BoundControl, Controls } from "./faults.ts";
import type { Clash } from "./use-form.ts";

const DIFF_MS = 200;

/** Shows both versions. The gateway refuses the draft until the person has chosen. */
export function Conflict({ form }: { form: AnyForm }): ReactNode {
  const box = useRef<HTMLElement>(null);
  // The controls, whose labels this shows, are known only once they are on the page.
  const [controls, setControls] = useState<Controls>();
  useLayoutEffect(() => {
    // oxlint-disable-next-line react/set-state-in-effect -- it reads the page
    setControls(form.controls);
    box.current?.scrollIntoView({ block: "nearest" });
  }, [form.controls]);
  return (
    <section ref={box} aria-label="Conflict" className="scroll-my-20">
      <Notice tone="warn" title="Someone else changed this while you were editing. Your draft is not saved.">
        {form.clashes.map((clash) => (
          <Versions key={clash.name} clash={clash} element={controls?.get(clash.name)?.element} />
        ))}
        <div className="mt-3 flex flex-wrap gap-2">
          <Button onClick={form.keepMine}>Keep my changes</Button>
          <Button onClick={form.discard}>Take theirs</Button>
        </div>
      </Notice>
    </section>
  );
}

function Versions({ clash, element }: { clash: Clash; element: BoundControl["element"] | undefined }): ReactNode {
  const { name, theirs, mine } = clash;
  const label = element?.ariaLabel ?? element?.labels?.[0]?.innerText.split("\n")[0] ?? name;
  function spell(value: string | boolean): string {
    if (typeof value === "boolean") return value ? "on" : "off";
    const options = element instanceof HTMLSelectElement ? [...element.options] : [];
    return options.find((option) => option.value === value)?.text ?? (value || "empty");
  }
  const long = typeof theirs === "string" && typeof mine === "string" && (theirs + mine).includes("\n");
  const diff = long && createPatch(name, `${theirs}\n`, `${mine}\n`, "", "", { timeout: DIFF_MS });
  return (
    <div className="mt-2 space-y-1">
      <p className="font-medium">{label}</p>
      {diff ? (
        <>
          <p className="text-xs text-muted">Lines with - are saved now. Lines with + are yours.</p>
          <Diff diff={diff} />
        </>
      ) : (
        <dl className="grid max-h-60 grid-cols-[auto_1fr] gap-x-3 overflow-auto">
          <dt className="text-muted">Saved now</dt>
          <dd>{spell(theirs)}</dd>
          <dt className="text-muted">Yours</dt>
          <dd>{mine === undefined ? "You did not change it, so theirs stays" : spell(mine)}</dd>
        </dl>
      )}
    </div>
  );
}
