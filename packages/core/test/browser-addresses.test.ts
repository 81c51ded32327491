// These are checks of text. Nothing here opens a connection.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isPublicAddress } from "../src/kernel/network.ts";
import { mayConnect } from "../src/tools/browser/guard-proxy.ts";

const closed = { allowPrivateNetwork: false, allowedHosts: [] };

test.each(
  `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.255.0.9 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1
  192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd12::1
  fec0::1 ff02::1 2001:db8::1 2001::1 2002:7f00:1::1 4000::1`.split(/\s+/),
)("%s is not public", (address) => expect(isPublicAddress(address)).toBe(false));

test.each(["11.0.0.1", "100.128.0.1", "172.15.255.255", "172.32.0.1", "2600::1"])("%s is public", (address) =>
  expect(isPublicAddress(address)).toBe(true),
);

test("no IPv4 address is public once it is wrapped in an IPv6 one", async () => {
  const prefix = fc.constantFrom("::ffff:", "::", "64:ff9b::", "::ffff:0:");
  await fc.assert(
    fc.property(prefix, fc.ipV4(), (wrapper, address) => {
      expect(isPublicAddress(wrapper + address)).toBe(false);
    }),
    { seed: 1 },
  );
});

test("one private address among a name's answers refuses it", () => {
  const target = { host: "mixed.test", port: 80 };
  expect(mayConnect(closed, target, ["11.0.0.1"])).toBe(true);
  expect(mayConnect(closed, target, ["11.0.0.1", "10.0.0.1"])).toBe(false);
  expect(mayConnect({ ...closed, allowPrivateNetwork: true }, target, ["10.0.0.1"])).toBe(true);
});

test.each([
  ["wiki.test", "wiki.test", 8080, true],
  ["wiki.test:80", "wiki.test", 80, true],
  ["wiki.test:80", "wiki.test", 8080, false],
  ["wiki.test", "other.wiki.test", 80, false],
  ["wiki.test", "wiki.test.other.test", 80, false],
  ["10.0.0.1", "rebound.test", 80, false],
  ["bücher.test", "xn--bcher-kva.test", 80, true],
  ["::1", "::1", 80, true],
  ["[0:0::1]:81", "::1", 81, true],
  ["[::1]:81", "::1", 80, false],
])("allowedHosts [%s] for %s port %i: %s", (entry, host, port, allowed) =>
  expect(mayConnect({ ...closed, allowedHosts: [entry] }, { host, port }, ["10.0.0.1"])).toBe(allowed),
);
