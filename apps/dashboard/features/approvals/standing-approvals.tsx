import { useInfiniteQuery } from "@tanstack/react-query";
import { ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { ActionButton, useAction } from "../../ui/action.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useMay, useTRPC, useTRPCClient } from "../gateway/api.ts";
import { Subject } from "./subject.tsx";

export function StandingApprovals(): ReactNode {
  const mayForget = useMay("operate");
  const standing = useInfiniteQuery(useTRPC().approvals.standing.infiniteQueryOptions({ limit: 50 }, BY_CURSOR));
  const forget = useAction("approval.forget", useTRPCClient().approvals.forget.mutate);
  return (
    <Paged
      query={standing}
      empty={
        <Empty icon={ShieldCheck} title="No command is always allowed">
          “Always allow” remembers one exact command, and “Allow similar” a prefix, for one agent's owners or for one
          other asker.
        </Empty>
      }
    >
      {(items) =>
        items.map(({ id, agentId, subject, prefix, expiresAt, askerName, createdBy, createdById, createdAt }) => (
          <article key={id} className="space-y-3 rounded-lg border p-4">
            <header className="flex items-center justify-between gap-3">
              <p className="text-muted">
                <span className="font-medium text-ink">{agentId}</span> · for {askerName ?? "its owners"} · allowed by{" "}
                <span title={createdById ?? undefined}>{createdBy}</span> · <RelativeTime at={createdAt} />
                {prefix && " · covers each command that starts so"}
                {expiresAt && (
                  <>
                    {" "}
                    · expires <RelativeTime at={expiresAt} />
                  </>
                )}
              </p>
              {mayForget && (
                <ActionButton action={forget} input={{ id }}>
                  Forget
                </ActionButton>
              )}
            </header>
            <Subject subject={subject} />
          </article>
        ))
      }
    </Paged>
  );
}
