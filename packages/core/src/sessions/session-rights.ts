import { askingFor, narrowerScope, stricterAsk } from "../access/rights.ts";
import { listsSession } from "../access/session-patterns.ts";
import type { AgentConfig } from "../kernel/config.ts";
import type { Rights } from "../kernel/context.ts";
import type { SessionRow } from "./records.ts";

/** What a session may do in a piece of work: what its agent may, narrowed by the rights that the work carries. */
export function sessionRights(agent: AgentConfig, session: SessionRow, carried: Rights): Rights {
  const { mode } = agent.sandbox;
  const sandboxed =
    carried.sandboxed || session.sandboxed || mode === "all" || (mode === "non-main" && session.kind !== "main");
  const scope = narrowerScope(agent.visibility, carried.widestScope);
  const rights = session.guest ? besideGuest(session, carried) : carried;
  // An unconfined command would write in the workspace, and read everyone else's folder.
  const leastAsk = stricterAsk(carried.leastAsk, isKeptApart(agent, rights) ? "elevated" : "off");
  return {
    ...rights,
    sandboxed,
    widestScope: sandboxed ? narrowerScope(scope, "tree") : scope,
    leastAsk: stricterAsk(agent.exec.ask, leastAsk),
    ...askingFor(agent.askFor, carried.askFor),
  };
}

/** Whether this work must write apart from the workspace and from other askers. */
export function isKeptApart({ guestWrites }: AgentConfig, { trust, member }: Rights): boolean {
  return trust === "guest" ? guestWrites !== "workspace" : member === true;
}

/** A guest steers, and later reads, whatever is done in their context. So it has a guest's rights, whoever asks. */
function besideGuest({ key, ancestors }: SessionRow, carried: Rights): Rights {
  const [root = key] = ancestors;
  const { ids, ofSessions } = carried.conversations;
  const widest = [...ancestors, key].find((each) => !carried.sessions || listsSession(carried.sessions, each));
  return {
    ...carried,
    trust: "guest",
    sessions: widest ? [widest] : [],
    conversations: { ids, ofSessions: !ofSessions || listsSession(ofSessions, root) ? [root] : [] },
  };
}
