import { Download } from "lucide-react";
import type { MouseEvent, ReactNode } from "react";
import { buttonStyle } from "./button.tsx";
import { hrefOf, type Params, useUrlState } from "./url-state.ts";

const FORMATS = { csv: "CSV", jsonl: "JSON Lines" };

/** Downloads what the page's filter lists. `filterOf` reads that filter from the address. */
export function ExportLinks({ path, filterOf }: { path: string; filterOf: (params: Params) => Params }): ReactNode {
  const { params } = useUrlState();
  return Object.entries(FORMATS).map(([format, label]) => {
    const hrefFor = (shown: Params): string => hrefOf(path, { format, ...filterOf(shown) });
    // A search that is still being typed applies as its field is left, and the click comes before the next render.
    function follow({ currentTarget: link }: MouseEvent<HTMLAnchorElement>): void {
      link.focus();
      link.href = hrefFor(Object.fromEntries(new URLSearchParams(location.search)));
    }
    return (
      <a key={format} download href={hrefFor(params)} className={buttonStyle()} onClick={follow}>
        <Download className="size-3.5" />
        {label}
      </a>
    );
  });
}
