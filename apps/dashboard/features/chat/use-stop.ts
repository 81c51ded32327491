import { type Action, useAction } from "../../ui/action.tsx";
import { useTRPCClient } from "../gateway/api.ts";

/** It takes the ids of the tasks, so a second call cannot reach one that has taken their place. */
export function useStop(): Action<string[]> {
  const { cancel } = useTRPCClient().tasks;
  return useAction("chat.stop", async (ids: string[]) => {
    for (const id of ids) await cancel.mutate({ id });
  });
}
