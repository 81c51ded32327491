import { BULK_LIMIT, type BulkResult, type TaskFilter } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Button } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { FormDialog } from "../../ui/form/form.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { plural } from "../../ui/format.ts";
import { Notice } from "../../ui/notice.tsx";
import { Loaded } from "../../ui/states.tsx";
import { useTRPCClient } from "../gateway/api.ts";
import { isFiltered } from "./task-filters.tsx";

const WORDS = {
  cancel: {
    verb: "Cancel",
    past: "Cancelled",
    effect: "Each queued or running task that matches is stopped, with all the work that it started.",
    none: "No queued or running task matches.",
  },
  retry: {
    verb: "Retry",
    past: "Retried",
    effect:
      "Each matching task that ended without success, and has not been retried, runs again as a new task. Tool calls that it had made may be repeated.",
    none: "No task that matches is left to retry.",
  },
  dismissFailures: {
    verb: "Dismiss",
    past: "Dismissed",
    effect:
      "Each matching failure stops asking for attention, for everyone. It stays in the ledger, and can be restored.",
    none: "No failure that matches is left to dismiss.",
  },
};

export type BulkAction = keyof typeof WORDS;
type Call = ReturnType<typeof useTRPCClient>["ledger"][BulkAction]["mutate"];
type Total = Pick<BulkResult, "done" | "refused">;

/** Every task that the action would take now, in its order. */
async function choose(call: Call, filter: TaskFilter): Promise<string[]> {
  const ids: string[] = [];
  let cursor: string | null = null;
  do {
    const page: BulkResult = await call({ filter, cursor, dryRun: true });
    ids.push(...page.ids);
    cursor = page.nextCursor;
  } while (cursor);
  return ids;
}

async function apply(call: Call, ids: string[]): Promise<Total> {
  const total: Total = { done: 0, refused: [] };
  for (let next = 0; next < ids.length;) {
    const { done, refused, halted } = await call({ ids: ids.slice(next, (next += BULK_LIMIT)) });
    total.done += done;
    total.refused.push(...refused);
    if (!halted) continue;
    const reason = refused.at(-1)?.reason ?? "";
    return { ...total, refused: total.refused.concat(ids.slice(next).map((id) => ({ id, reason }))) };
  }
  return total;
}

/** Counts first, and then acts on the very tasks that it counted. */
export function BulkDialog({
  action,
  filter,
  onClose,
}: {
  action: BulkAction;
  filter: TaskFilter;
  onClose: () => void;
}): ReactNode {
  const { verb, past, effect, none } = WORDS[action];
  const call: Call = useTRPCClient().ledger[action].mutate;
  const chosen = useQuery({ queryKey: ["bulk", action, filter], queryFn: () => choose(call, filter), gcTime: 0 });
  const ids = chosen.data ?? [];
  const form = useForm("tasks.bulk", { input: () => ids, call: (confirmed: string[]) => apply(call, confirmed) });
  const title = `${verb} matching tasks`;
  if (form.done) {
    const { done, refused } = form.done.output;
    return (
      <Dialog title={title} onClose={onClose}>
        <p role="status">
          {past} {plural(done, "task")}.
        </p>
        {[...Map.groupBy(refused, ({ reason }) => reason)].map(([reason, { length }]) => (
          <Notice key={reason} tone="warn" title={`${plural(length, "task")} refused`}>
            {reason}
          </Notice>
        ))}
        <Button variant="primary" className="self-end" autoFocus onClick={onClose}>
          Done
        </Button>
      </Dialog>
    );
  }
  if (ids.length === 0) {
    return (
      <Dialog title={title} onClose={onClose}>
        <Loaded query={chosen}>{() => <p>{none}</p>}</Loaded>
      </Dialog>
    );
  }
  return (
    <FormDialog
      form={form}
      title={title}
      submit={`${verb} ${plural(ids.length, "task")}`}
      danger={action === "cancel"}
      onClose={onClose}
    >
      <p>{effect}</p>
      {!isFiltered(filter) && <Notice tone="warn">No filter is set, so this is the whole ledger.</Notice>}
    </FormDialog>
  );
}
