import type { ReactNode } from "react";
import { Logo } from "../../ui/logo.tsx";

/** The frame of a page for someone who is not signed in yet. */
export function Door({ title, hint, children }: { title: string; hint?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <main className="mx-auto flex max-w-sm flex-col items-center gap-6 px-4 pt-[18dvh]">
      <Logo />
      <div className="flex w-full flex-col gap-4 rounded-xl border bg-surface p-6 shadow-sm">
        <h1 className="text-lg font-semibold tracking-tight">{title}</h1>
        {children}
      </div>
      {hint && <p className="text-center text-xs text-muted">{hint}</p>}
    </main>
  );
}
