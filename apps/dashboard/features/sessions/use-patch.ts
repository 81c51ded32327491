import type { PatchSessionInput } from "@muster/protocol";
import { type Action, useAction } from "../../ui/action.tsx";
import { useTRPCClient } from "../gateway/api.ts";

/** For a choice that needs no form: a pin, the archive, a model or a thinking level. */
export function usePatch(): Action<PatchSessionInput> {
  return useAction("session.patch", useTRPCClient().sessions.patch.mutate);
}
