"use client";
import { grantMay } from "@muster/protocol";
import { LoaderCircle, Lock, Menu } from "lucide-react";
import { usePathname } from "next/navigation";
import { type ReactNode, useState } from "react";
import { IconButton } from "../../ui/button.tsx";
import { Dialog } from "../../ui/dialog.tsx";
import { Link } from "../../ui/link.tsx";
import { Logo } from "../../ui/logo.tsx";
import { Page } from "../../ui/page.tsx";
import { Empty } from "../../ui/states.tsx";
import { PendingCount } from "../approvals/pending-count.tsx";
import { useGateway, useMay } from "../gateway/api.ts";
import { LazyPalette, PaletteButton } from "../palette/launcher.tsx";
import { DesktopNotifications } from "../waiting/desktop-notifications.tsx";
import { Navigation } from "./navigation.tsx";
import { PAGES, pagesFor } from "./pages.ts";

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const { connected } = useGateway();
  const mayRead = useMay("read");
  const [menuOpen, setMenuOpen] = useState(false);
  const [paletteOpen, setPaletteOpen] = useState(false);
  return (
    <div className="flex h-dvh flex-col lg:flex-row">
      <a href="#content" className="fixed top-2 left-2 z-50 rounded-md bg-raised p-2 not-focus:sr-only">
        Skip to content
      </a>
      <aside className="flex w-52 shrink-0 flex-col gap-4 overflow-y-auto p-3 max-lg:hidden">
        <div className="px-1 pt-2">
          <Logo />
        </div>
        <PaletteButton onClick={() => setPaletteOpen(true)} />
        <Navigation />
      </aside>
      <header className="flex h-12 shrink-0 items-center gap-2 border-b px-2 lg:hidden">
        <IconButton label="Menu" icon={Menu} onClick={() => setMenuOpen(true)} />
        <Logo />
        <span className="flex-1" />
        {mayRead && (
          <Link href="/approvals" className="p-2 empty:hidden">
            <PendingCount spelledOut />
          </Link>
        )}
        <PaletteButton onClick={() => setPaletteOpen(true)} />
      </header>
      {mayRead && <DesktopNotifications />}
      <LazyPalette open={paletteOpen} onChange={setPaletteOpen} />
      {menuOpen && (
        <Dialog title="Muster" place="left" onClose={() => setMenuOpen(false)}>
          <Navigation onNavigate={() => setMenuOpen(false)} />
        </Dialog>
      )}
      <main
        id="content"
        tabIndex={-1}
        className="min-h-0 min-w-0 flex-1 overflow-hidden bg-surface outline-none lg:my-2 lg:mr-2 lg:rounded-xl lg:border lg:shadow-xs"
      >
        <RoleGate>{children}</RoleGate>
      </main>
      {!connected && (
        <p
          role="status"
          className="pointer-events-none fixed top-2.5 left-1/2 z-40 flex -translate-x-1/2 items-center gap-2 rounded-full border bg-raised px-3 py-1 font-medium text-warn shadow-lg transition-opacity delay-500 starting:opacity-0"
        >
          <LoaderCircle className="motion-safe:animate-spin" />
          Reconnecting…
        </p>
      )}
    </div>
  );
}

function RoleGate({ children }: { children: ReactNode }): ReactNode {
  const { you } = useGateway();
  const path = usePathname();
  const page = PAGES.find((candidate) => candidate.path === path);
  if (!page || grantMay(you, page.needs)) return children;
  const [home] = pagesFor(you);
  return (
    <Page title={page.label}>
      <Empty icon={Lock} title={`This page is not open to the ${you.role} role`}>
        {home && <Link href={home.path}>Go to {home.label}</Link>}
      </Empty>
    </Page>
  );
}
