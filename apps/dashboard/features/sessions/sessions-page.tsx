"use client";
import clsx from "clsx";
import { Archive, Plus, Search } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Button, IconButton } from "../../ui/button.tsx";
import { Input } from "../../ui/field.tsx";
import { SelectFilter } from "../../ui/filters.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useAgentIds } from "../agents/use-agents.ts";
import { useMay } from "../gateway/api.ts";
import { NewSessionDialog } from "./new-session-dialog.tsx";
import { SearchResults } from "./search-results.tsx";
import { useDefaultSession } from "./session-link.tsx";
import { SessionTree } from "./session-tree.tsx";
import { SessionView } from "./session-view.tsx";

const TYPING_PAUSE_MS = 200;

/** A phone shows the list or the session; a wider window shows both, and the caller's default one until one is chosen. */
export function SessionsPage(): ReactNode {
  const { params, set } = useUrlState();
  const agentIds = useAgentIds();
  const [mayChat, defaultSession] = [useMay("chat"), useDefaultSession()];
  const [creating, setCreating] = useState(false);
  const selected = params.key ?? (agentIds[0] && defaultSession(agentIds[0]));
  const filter = { agentId: params.agentId, archived: params.archived === "1" };

  return (
    <div className="flex h-full">
      <div className={clsx("flex w-full shrink-0 flex-col md:w-80 md:border-r", params.key && "max-md:hidden")}>
        <header className="flex h-14 shrink-0 items-center justify-between pr-3 pl-4">
          <h1 className="text-lg font-semibold tracking-tight">Sessions</h1>
          {mayChat && (
            <Button icon={Plus} onClick={() => setCreating(true)}>
              New session
            </Button>
          )}
        </header>
        <div className="grid grid-cols-[1fr_auto] gap-2 border-b px-3 pb-3">
          <SearchBox />
          <SelectFilter name="agentId" label="Agent" blank="Any agent" options={agentIds} />
          <IconButton
            label="Show archived"
            icon={Archive}
            variant={filter.archived ? "primary" : "secondary"}
            aria-pressed={filter.archived}
            onClick={() => set({ archived: filter.archived ? "" : "1" })}
          />
        </div>
        <nav aria-label="Sessions" className="relative flex-1 overflow-y-auto p-2">
          {params.q ? (
            <SearchResults query={params.q} filter={filter} selected={selected} />
          ) : (
            <SessionTree filter={filter} selected={selected} />
          )}
        </nav>
      </div>
      <div className={clsx("flex min-w-0 flex-1 flex-col", !params.key && "max-md:hidden")}>
        {selected && <SessionView key={selected} sessionKey={selected} />}
      </div>
      {creating && <NewSessionDialog onClose={() => setCreating(false)} />}
    </div>
  );
}

function SearchBox(): ReactNode {
  const { params, set } = useUrlState();
  // Null while the box agrees with the address.
  const [typed, setTyped] = useState<string | null>(null);
  useEffect(() => {
    if (typed === null) return undefined;
    const timer = setTimeout(() => {
      if (typed.trim() !== (params.q ?? "")) set({ q: typed.trim() }, "replace");
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  });
  return (
    <div className="relative col-span-2">
      <Search className="pointer-events-none absolute top-2 left-2.5 text-muted" />
      <Input
        type="search"
        aria-label="Search sessions and messages"
        placeholder="Search sessions and messages"
        maxLength={200}
        className="pl-8"
        value={typed ?? params.q ?? ""}
        onChange={(event) => setTyped(event.target.value)}
        onBlur={() => {
          if (typed !== null) set({ q: typed.trim() }, "replace");
          setTyped(null);
        }}
      />
    </div>
  );
}
