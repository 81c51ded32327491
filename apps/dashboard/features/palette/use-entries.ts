import { useQuery } from "@tanstack/react-query";
import { Bot, CircleX, Coins, ListChecks, type LucideIcon, MailX, MessagesSquare, Search, SunMoon } from "lucide-react";
import { words } from "../../ui/format.ts";
import { hrefOf } from "../../ui/url-state.ts";
import { useAgents } from "../agents/use-agents.ts";
import { useGateway, useMay, useTRPC } from "../gateway/api.ts";
import { sessionHref, useDefaultSession } from "../sessions/session-link.tsx";
import { pagesFor } from "../shell/pages.ts";
import { setTheme } from "../shell/theme.ts";
import { titleOf } from "../tasks/task-table.tsx";

export interface Entry {
  label: string;
  hint?: string;
  icon: LucideIcon;
  /** An address, or something to do. */
  to: string | (() => void);
}

const VIEWS: Entry[] = [
  { label: "Failed tasks", icon: CircleX, to: "/tasks?only=failures" },
  { label: "Running tasks", icon: ListChecks, to: "/tasks?status=running" },
  { label: "Undelivered results", icon: MailX, to: "/tasks?deliveryStatus=failed" },
  { label: "Cost by model", icon: Coins, to: "/usage?view=model" },
];
const THEMES = (["light", "dark", "system"] as const).map((theme): Entry => ({
  label: `Use the ${theme} theme`,
  icon: SunMoon,
  to: () => setTheme(theme),
}));

/** By heading, and only what the role may open. `search` is `typed` once the typing has paused. */
export function useEntries(typed: string, search: string): Record<string, Entry[]> {
  const trpc = useTRPC();
  const { you } = useGateway();
  const defaultSession = useDefaultSession();
  const [mayRead, mayChat, oversees] = [useMay("read"), useMay("chat"), useMay("oversee")];
  const agents = useAgents();
  const options = { enabled: mayRead && search !== "", gcTime: 0 };
  const tasks = useQuery(trpc.tasks.list.queryOptions({ search, limit: 5 }, options));
  const sessions = useQuery(trpc.sessions.list.queryOptions({ search, limit: 5 }, options));
  const wanted = typed.toLowerCase().split(/\s+/);
  const matching = (entries: Entry[]): Entry[] =>
    entries.filter(({ label }) => wanted.every((word) => label.toLowerCase().includes(word)));
  const found = <T>(items: T[] = []): T[] => (typed === search ? items : []);
  return {
    Pages: matching(pagesFor(you).map(({ label, icon, path }) => ({ label, icon, to: path }))),
    Views: matching(oversees ? VIEWS : []),
    Actions: matching([
      ...(mayChat ? agents : []).map(({ id, name }) => ({
        label: `Talk to ${name}`,
        hint: id,
        icon: Bot,
        to: sessionHref(defaultSession(id)),
      })),
      ...THEMES,
    ]),
    Search:
      mayRead && typed
        ? [
            { label: `Search tasks for “${typed}”`, icon: Search, to: hrefOf("/tasks", { search: typed }) },
            { label: `Search messages for “${typed}”`, icon: Search, to: hrefOf("/sessions", { q: typed }) },
          ]
        : [],
    Tasks: found(tasks.data?.items).map((task) => ({
      label: titleOf(task),
      hint: `${task.agentId} · ${words(task.status)}`,
      icon: ListChecks,
      to: hrefOf("/tasks", { id: task.id }),
    })),
    Sessions: found(sessions.data?.items).map(({ sessionKey, title, agentId }) => ({
      label: title,
      hint: agentId,
      icon: MessagesSquare,
      to: sessionHref(sessionKey),
    })),
  };
}
