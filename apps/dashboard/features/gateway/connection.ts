import { type Client, createClient, errorOf } from "@muster/client";
import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { toast } from "../../ui/toast.tsx";

export type Connection = Client & { queries: QueryClient };

interface Listeners {
  onConnected: (connected: boolean) => void;
  onSignedOut: () => void;
}

/** One sign-in's client and cache. Closing it leaves nothing for the next person at this browser. */
export function connect({ onConnected, onSignedOut }: Listeners): Connection {
  let closed = false;

  function checkSignedOut(error: unknown): void {
    if (!closed && errorOf(error).type === "unauthorized") onSignedOut();
  }

  const queries = new QueryClient({
    queryCache: new QueryCache({ onError: checkSignedOut }),
    mutationCache: new MutationCache({
      onError: (error, _input, _context, mutation) => {
        checkSignedOut(error);
        if (!mutation.meta?.inline) toast(errorOf(error).message, "bad");
      },
    }),
    defaultOptions: {
      // Nothing goes stale with time: the gateway says what changed. And loopback works with no network.
      queries: { staleTime: Infinity, retry: false, networkMode: "always" },
      mutations: { networkMode: "always" },
    },
  });

  const client = createClient({
    url: location.origin,
    onConnectionChange: (state) => {
      if (!closed) onConnected(state !== "connecting");
    },
  });

  return {
    ...client,
    queries,
    close: () => {
      closed = true;
      queries.clear();
      return client.close();
    },
  };
}
