import type { Erasure, Person } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { useTRPC } from "../gateway/api.ts";

/** Undefined unless the person is erased, or is being erased. */
export function useErasure({ id, leftAt }: Pick<Person, "id" | "leftAt">): Erasure["status"] | undefined {
  const { data } = useQuery(useTRPC().people.erasures.queryOptions({ personId: id }, { enabled: leftAt !== null }));
  return data?.items[0]?.status;
}
