import { FAILED_STATUSES, isFinal, type Task } from "@muster/protocol";
import { Ban, Bell, BellOff, RotateCw, Send } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useTRPCClient } from "../gateway/api.ts";

export function TaskActions({ task }: { task: Task }): ReactNode {
  const { id, kind, title, status, deliveryStatus, retriedAs, failureDismissedBy } = task;
  const { tasks, ledger } = useTRPCClient();
  const { set } = useUrlState();
  const cancel = useAction("task.cancel", tasks.cancel.mutate);
  const retry = useAction("task.retry", tasks.retry.mutate, { onDone: (created) => set({ id: created.id }) });
  const redeliver = useAction("task.redeliver", tasks.redeliver.mutate);
  const dismiss = useAction("task.dismiss", tasks.dismiss.mutate);
  const dismissFailure = useAction("task.dismissFailure", ledger.dismissFailure.mutate);
  const restoreFailure = useAction("task.restoreFailure", ledger.restoreFailure.mutate);

  // The ledger keeps no input for a direct call, or for an incognito task, which has no title either.
  const inputKept = kind !== "tool" && title !== "";
  const isReplay = kind === "replay";
  const isOpenFailure = FAILED_STATUSES.some((each) => each === status) && !retriedAs && !isReplay;

  if (!isFinal(status))
    return (
      <ActionButton variant="danger" icon={Ban} action={cancel} input={{ id }}>
        Cancel task
      </ActionButton>
    );
  return (
    <>
      {status !== "succeeded" && inputKept && !retriedAs && !isReplay && (
        <ActionButton icon={RotateCw} action={retry} input={{ id }}>
          Retry
        </ActionButton>
      )}
      {isOpenFailure && !failureDismissedBy && (
        <ActionButton icon={BellOff} action={dismissFailure} input={{ id }}>
          Dismiss failure
        </ActionButton>
      )}
      {isOpenFailure && failureDismissedBy && (
        <ActionButton icon={Bell} action={restoreFailure} input={{ id }}>
          Undo dismissal
        </ActionButton>
      )}
      {(deliveryStatus === "failed" || deliveryStatus === "dismissed") && (
        <ActionButton icon={Send} action={redeliver} input={{ id }}>
          Redeliver
        </ActionButton>
      )}
      {(deliveryStatus === "failed" || deliveryStatus === "pending") && (
        <ActionButton icon={BellOff} action={dismiss} input={{ id }}>
          Dismiss delivery
        </ActionButton>
      )}
    </>
  );
}
