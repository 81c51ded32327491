import type { AppRouter } from "@muster/client";
import { grantMay, type Permission, type SystemInfo } from "@muster/protocol";
import { createTRPCContext } from "@trpc/tanstack-react-query";
import { createContext, use } from "react";

export const { TRPCProvider, useTRPC, useTRPCClient } = createTRPCContext<AppRouter>();

interface Gateway extends SystemInfo {
  /** False from losing the socket until it is back. */
  connected: boolean;
  signOut: () => void;
}

export const GatewayContext = createContext<Gateway | null>(null);

export function useGateway(): Gateway {
  const gateway = use(GatewayContext);
  if (!gateway) throw new Error("useGateway needs a GatewayProvider above it");
  return gateway;
}

export function useMay(permission: Permission): boolean {
  return grantMay(useGateway().you, permission);
}
