import type { Erasure } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { useTRPC } from "../gateway/api.ts";

/** Undefined unless the person is erased, or is being erased. */
export function useErasure(id: string): Erasure["status"] | undefined {
  const { data } = useQuery(useTRPC().people.erasures.queryOptions());
  return data?.items.find(({ personId }) => personId === id)?.status;
}
