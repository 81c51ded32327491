import { isSignedInPerson } from "@muster/protocol";
import { ChevronDown, ChevronRight, LogOut, Monitor, Moon, Sun, SunMoon } from "lucide-react";
import { usePathname } from "next/navigation";
import { type ReactNode, useEffect, useState } from "react";
import { IconButton } from "../../ui/button.tsx";
import { Link } from "../../ui/link.tsx";
import { Menu } from "../../ui/menu.tsx";
import { PendingCount } from "../approvals/pending-count.tsx";
import { useGateway } from "../gateway/api.ts";
import { pagesFor } from "./pages.ts";
import { setTheme } from "./theme.ts";

/** As many links as fit in a window 720 px high. With more, only "Work" and one other section are open. */
const FITTING = 14;

/** Other pages are fetched ahead only after this long, so that they do not hold up the one that was asked for. */
const PREFETCH_AFTER_MS = 1000;

function useSettled(): boolean {
  const [settled, setSettled] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(true), PREFETCH_AFTER_MS);
    return () => clearTimeout(timer);
  }, []);
  return settled;
}

export function Navigation({ onNavigate }: { onNavigate?: () => void }): ReactNode {
  const { you, signOut } = useGateway();
  const current = usePathname();
  const settled = useSettled();
  const allowed = pagesFor(you);
  const here = allowed.find((page) => page.path === current)?.section;
  // A choice lasts until the next page.
  const [chosen, setChosen] = useState<{ section: string | undefined; at: string }>();
  const unfolded = chosen?.at === current ? chosen.section : here === "Work" ? "Agents" : here;
  const sections = [...Map.groupBy(allowed, (page) => page.section)].map(([section, pages]) => {
    const folds = allowed.length > FITTING && section !== "Work";
    return { section, pages, folds, open: !folds || section === unfolded };
  });
  return (
    <div className="flex flex-1 flex-col justify-between gap-2">
      <nav aria-label="Main" className="flex flex-col gap-2">
        {sections.map(({ section, pages, folds, open }) => (
          <div key={section} role="group" className="flex flex-col gap-0.5">
            {folds && (
              <button
                type="button"
                aria-expanded={open}
                title={pages.map(({ label }) => label).join(", ")}
                onClick={() => setChosen({ section: open ? undefined : section, at: current })}
                className="flex h-10 items-center justify-between rounded-md px-2 text-xs font-medium text-muted hover:bg-hover hover:text-ink lg:h-6"
              >
                {section}
                {open ? <ChevronDown /> : <ChevronRight />}
              </button>
            )}
            {pages.map(({ path, label, icon: Icon }) => (
              <Link
                key={path}
                href={path}
                hidden={!open}
                prefetch={settled && "auto"}
                onClick={onNavigate}
                aria-current={path === current ? "page" : undefined}
                className="flex h-10 items-center gap-2.5 rounded-md px-2 font-medium text-muted hover:bg-hover hover:text-ink aria-[current]:bg-hover aria-[current]:text-ink lg:h-7.5"
              >
                <Icon />
                <span className="flex-1">{label}</span>
                {path === "/approvals" && <PendingCount />}
              </Link>
            ))}
          </div>
        ))}
      </nav>
      <div className="flex items-center pl-2">
        <div className="min-w-0 flex-1">
          {isSignedInPerson(you) ? (
            <Link
              href="/account"
              title="Your account"
              onClick={onNavigate}
              className="block truncate font-medium text-accent hover:underline"
            >
              {you.name}
            </Link>
          ) : (
            <p className="truncate font-medium">{you.name}</p>
          )}
          <p className="text-xs text-muted">{you.role} role</p>
        </div>
        <Menu
          label="Theme"
          icon={SunMoon}
          items={[
            { label: "Light", icon: Sun, run: () => setTheme("light") },
            { label: "Dark", icon: Moon, run: () => setTheme("dark") },
            { label: "System", icon: Monitor, run: () => setTheme("system") },
          ]}
        />
        <IconButton label="Sign out" icon={LogOut} onClick={signOut} />
      </div>
    </div>
  );
}
