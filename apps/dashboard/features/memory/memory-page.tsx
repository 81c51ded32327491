"use client";
import type { MemoryEntry, MemoryInput, MemorySource } from "@muster/protocol";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Brain, Pencil, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../../ui/button.tsx";
import { Select } from "../../ui/field.tsx";
import { FilterBar, TextFilter } from "../../ui/filters.tsx";
import { Menu } from "../../ui/menu.tsx";
import { Notice } from "../../ui/notice.tsx";
import { Page } from "../../ui/page.tsx";
import { BY_CURSOR, Empty, Paged } from "../../ui/states.tsx";
import { RelativeTime } from "../../ui/time.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { useAgents } from "../agents/use-agents.ts";
import { useTRPC } from "../gateway/api.ts";
import { SessionLink } from "../sessions/session-link.tsx";
import { AddDialog, CorrectDialog, DeleteDialog } from "./memory-dialogs.tsx";

const DIALOGS = { correct: CorrectDialog, delete: DeleteDialog };

const WHOSE = {
  owners: "What this agent remembers for its owners. They share it, and only their private sessions see it.",
  own: "What this agent remembers for you. No other person's session sees it.",
  chat: "What this agent remembers for one chat sender. Only their direct chat sees it.",
};

const HOW: Record<MemorySource["how"], string> = {
  tool: "Saved for",
  compaction: "Saved before a compaction for",
  written: "Written by",
  corrected: "Corrected by",
};

export function MemoryPage(): ReactNode {
  const { params, set } = useUrlState();
  const agents = useAgents();
  const memory = { agentId: params.agentId ?? agents[0]?.id ?? "", sessionKey: params.sessionKey };
  const options = { ...BY_CURSOR, enabled: memory.agentId !== "" };
  const list = useInfiniteQuery(useTRPC().memory.list.infiniteQueryOptions({ ...memory, query: params.q }, options));
  const first = list.data?.pages[0];
  const [adding, setAdding] = useState(false);
  return (
    <Page
      title="Memory"
      summary={first ? WHOSE[first.whose] : "What an agent remembers between sessions."}
      actions={
        <Button variant="primary" icon={Plus} disabled={!first} onClick={() => setAdding(true)}>
          Add an entry
        </Button>
      }
    >
      <FilterBar names={["q", "sessionKey"]}>
        <Select
          aria-label="Agent"
          options={agents.map(({ id, name }) => ({ value: id, label: name }))}
          value={memory.agentId}
          onChange={(event) => set({ agentId: event.target.value, sessionKey: "" })}
        />
        <TextFilter name="q" label="Ask a question" />
      </FilterBar>
      {memory.sessionKey && (
        <p>
          Of <SessionLink sessionKey={memory.sessionKey} />
        </p>
      )}
      {first?.problems.map((problem) => (
        <Notice key={problem} tone="warn">
          {problem}
        </Notice>
      ))}
      <Paged
        query={list}
        empty={
          <Empty icon={Brain} title={params.q ? "Nothing matches" : "Nothing is remembered yet"}>
            Ask the agent to remember something, or add an entry here.
          </Empty>
        }
      >
        {(items) => (
          <ul aria-label="Entries" className="divide-y rounded-lg border">
            {items.map((entry) => (
              <Row key={`${entry.path}:${entry.line}`} memory={memory} entry={entry} />
            ))}
          </ul>
        )}
      </Paged>
      {adding && <AddDialog memory={memory} onClose={() => setAdding(false)} />}
    </Page>
  );
}

function Row({ memory, entry }: { memory: MemoryInput; entry: MemoryEntry }): ReactNode {
  const { text, path, source } = entry;
  // With the entry as it was, since lines move when one above them is deleted.
  const [open, setOpen] = useState<{ dialog: keyof typeof DIALOGS; entry: MemoryEntry }>();
  const OpenDialog = open && DIALOGS[open.dialog];
  return (
    <li className="flex items-start gap-2 px-3 py-2">
      <div className="min-w-0 grow wrap-anywhere">
        <p>{text}</p>
        <p className="text-xs text-muted">
          {path} · {source ? <Source source={source} /> : "Written in the file"}
        </p>
      </div>
      <Menu
        label={`Actions for ${text.slice(0, 60)}`}
        items={[
          { label: "Correct…", icon: Pencil, run: () => setOpen({ dialog: "correct", entry }) },
          { label: "Delete…", icon: Trash2, run: () => setOpen({ dialog: "delete", entry }) },
        ]}
      />
      {OpenDialog && <OpenDialog memory={memory} entry={open.entry} onClose={() => setOpen(undefined)} />}
    </li>
  );
}

function Source({ source: { how, by, session, at } }: { source: MemorySource }): ReactNode {
  return (
    <span className="[&_a]:underline">
      {HOW[how]} {by ?? "the gateway"}
      {session && (
        <>
          {" in "}
          <SessionLink sessionKey={session} />
        </>
      )}
      , <RelativeTime at={at} />
    </span>
  );
}
