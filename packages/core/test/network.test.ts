import * as fc from "fast-check";
import { expect, test } from "vitest";
import { allowsAddress, listsHost, parseHostPattern } from "../src/kernel/network.ts";
import { mayUse, type OpenSecret, whyNotSent } from "../src/secrets/store.ts";

test.each([
  ["api.example.com", "API.Example.com.", 8443, true],
  ["api.example.com:443", "api.example.com", 80, false],
  ["*.example.com", "a.b.example.com", 443, true],
  ["*.example.com", "example.com", 443, false],
  ["*.example.com", "badexample.com", 443, false],
  ["example.com", "example.com@other.test", 443, false],
  ["*:443", "other.test", 443, true],
  ["*:443", "other.test", 22, false],
  ["127.0.0.1:80", "2130706433", 80, true],
  ["10.0.0.0/8:80", "10.1.2.3", 80, true],
  ["10.0.0.0/8", "11.1.2.3", 80, false],
  ["10.0.0.0/8", "wiki.test", 80, false],
  ["fd00::/8", "fd12::1", 80, true],
])("%s lists %s port %i: %s", (pattern, host, port, listed) =>
  expect(listsHost([pattern], { host, port })).toBe(listed),
);

test.each([
  "",
  "https://example.com",
  "example.com/path",
  "a.*.com",
  "*example.com",
  "a:0",
  "a:70000",
  "a b",
  "10/8",
  "me@a",
])('"%s" is no pattern', (pattern) => expect(parseHostPattern(pattern)).toBeNull());

test("no name or wildcard opens a private address, and listing it opens only its own port", () => {
  const privateAddress = fc.tuple(fc.constantFrom("10.0", "127.0", "169.254", "192.168"), fc.nat(255), fc.nat(255));
  void fc.assert(
    fc.property(fc.domain(), privateAddress, (host, parts) => {
      const [address, names] = [parts.join("."), ["*", host, `*.${host}`, "localhost"]];
      expect(allowsAddress(names, { host, port: 80 }, address)).toBe(false);
      expect(allowsAddress([`${address}:80`], { host, port: 80 }, address)).toBe(true);
      expect(allowsAddress([`${address}:81`], { host, port: 80 }, address)).toBe(false);
    }),
    { seed: 1 },
  );
});

const secret: OpenSecret = {
  name: "TOKEN",
  value: "unused",
  hosts: ["api.example.com", "127.0.0.1:8080", "10.0.0.5"],
  agents: ["a", "b"],
  usableBy: "keys",
};

test.each([
  ["https://api.example.com/x", true],
  ["http://api.example.com/x", false],
  ["http://10.0.0.5/", false],
  ["http://127.0.0.1:8080/", true],
  ["http://127.0.0.1:8081/", false],
  ["https://api.example.com@other.test/", false],
  ["git://api.example.com/x", false],
])("a secret goes to %s: %s", (url, sent) => expect(whyNotSent(secret, new URL(url)) === null).toBe(sent));

test("work has a secret only if every agent that it came through has it, and its asker is trusted enough", () => {
  const agent = fc.constantFrom("a", "b", "c");
  void fc.assert(
    fc.property(agent, fc.array(agent), fc.constantFrom("guest", "limited", "owner"), (agentId, through, trust) => {
      const granted = ![agentId, ...through].includes("c");
      expect(mayUse(secret, { agentId, through, trust })).toBe(granted && trust !== "guest");
      expect(mayUse({ ...secret, usableBy: "owners" }, { agentId, through, trust })).toBe(granted && trust === "owner");
    }),
    { seed: 1 },
  );
});
