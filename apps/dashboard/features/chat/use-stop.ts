import { type Action, useAction } from "../../ui/action.tsx";
import { useTRPCClient } from "../gateway/api.ts";

/** It names the task, so a second call cannot reach the one that has taken its place. */
export function useStop(): Action<{ id: string }> {
  return useAction("chat.stop", useTRPCClient().tasks.cancel.mutate);
}
