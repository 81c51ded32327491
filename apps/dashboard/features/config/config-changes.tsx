import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Diff } from "../../ui/diff.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Loaded } from "../../ui/states.tsx";
import { useTRPC } from "../gateway/api.ts";

/** Without `from`, what that one revision changed. */
export function ConfigChanges(input: { revision: string; from?: string }): ReactNode {
  const changes = useQuery(useTRPC().config.diff.queryOptions(input));
  return <Loaded query={changes}>{({ diff }) => <Diff diff={diff} />}</Loaded>;
}

/** For a change that replaces the whole config, when another came after the person looked. */
export function ConfigConflict({
  seen,
  current,
  children,
}: {
  seen: string;
  current: string;
  children: ReactNode;
}): ReactNode {
  return (
    <section aria-label="Conflict">
      <Notice tone="warn" title="Someone else has changed the config since you looked. Going on would undo this:">
        <div className="mt-2 space-y-3">
          <ConfigChanges revision={current} from={seen} />
          {children}
        </div>
      </Notice>
    </section>
  );
}
