"use client";
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { usePathname } from "next/navigation";
import type { ReactNode } from "react";
import { GatewayProvider } from "../gateway/gateway-provider.tsx";
import { OPEN_PATHS } from "./pages.ts";
import { Shell } from "./shell.tsx";

/** For the forms that come before any connection: signing in, and pairing a device. */
const UNCONNECTED = new QueryClient({ defaultOptions: { mutations: { networkMode: "always" } } });

export function Frame({ children }: { children: ReactNode }): ReactNode {
  const open = OPEN_PATHS.includes(usePathname());
  return (
    <QueryClientProvider client={UNCONNECTED}>
      {open ? (
        children
      ) : (
        <GatewayProvider>
          <Shell>{children}</Shell>
        </GatewayProvider>
      )}
    </QueryClientProvider>
  );
}
