import type { ErrorBody } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Notice } from "../../ui/notice.tsx";

const POLL_MS = 5000;

async function notReady(): Promise<string | null> {
  const { error } = (await (await fetch("/readyz")).json()) as { error?: ErrorBody };
  return error?.message ?? null;
}

/** Polled, and over plain HTTP, since this is the one answer that needs no database. */
export function Readiness(): ReactNode {
  const { data } = useQuery({ queryKey: ["readiness"], queryFn: notReady, refetchInterval: POLL_MS });
  return (
    data && (
      <Notice tone="bad" title="The gateway takes no work">
        {data}
      </Notice>
    )
  );
}
