// For `fetch` and whatever else is built on undici. It is an entry of its own, since undici is slow to load.
import type { LookupFunction } from "node:net";
import { Agent, buildConnector, setGlobalDispatcher } from "undici";
import { addressOf, proxySettings } from "./settings.ts";
import { tunnelTo } from "./tunnel.ts";

/** With a `lookup`, it reaches only the addresses that this gives. */
export function createDispatcher(lookup?: LookupFunction): Agent {
  if (!proxySettings()) return new Agent({ connect: { lookup } });
  const direct = buildConnector({ lookup, allowH2: false });
  const connect: buildConnector.connector = (options, done) => {
    const to = addressOf(options);
    tunnelTo(to, lookup).then(
      (socket) =>
        socket && !to.secure ? done(null, socket) : direct({ ...options, httpSocket: socket ?? undefined }, done),
      (error: Error) => done(error, null),
    );
  };
  return new Agent({ connect, allowH2: false });
}

/** For a library that makes a dispatcher of its own unless it is given one. */
export function proxyDispatcher(): Agent | undefined {
  return proxySettings() ? createDispatcher() : undefined;
}

export function routeFetch(): void {
  setGlobalDispatcher(createDispatcher());
}
