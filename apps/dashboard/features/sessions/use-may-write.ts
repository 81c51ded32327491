import { grantMay, type Session } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import { useGateway, useTRPC } from "../gateway/api.ts";

/** For a person it depends on whose session it is and how it is shared, which only the gateway knows. Undefined until it has said. */
export function useMayWrite({ sessionKey, agentId }: Session): boolean | undefined {
  const { you } = useGateway();
  const mayChat = grantMay(you, "chat", agentId);
  const enabled = mayChat && you.person?.admin === false;
  const { data } = useQuery(useTRPC().sessions.sharing.queryOptions({ sessionKey }, { enabled }));
  return enabled ? data?.mayWrite : mayChat;
}
