import { expect, test } from "vitest";
import { proxyFor, readProxySettings } from "../src/settings.ts";

const HTTPS_PROXY = "http://proxy.example:3128";
const route = (env: Record<string, string>, host: string, port = 443, secure = true) =>
  proxyFor({ host, port, secure }, readProxySettings(env))?.host ?? "direct";

test.for([
  ["", "api.example.com", true],
  ["", "localhost", false],
  ["", "127.0.0.2", false],
  ["", "::1", false],
  ["", "::ffff:127.0.0.1", false],
  ["<-loopback>", "localhost", true],
  ["*", "api.example.com", false],
  ["example.com", "API.example.com.", false],
  ["other.test, .example.com", "example.com", false],
  ["*.example.com", "api.example.com", false],
  ["example.com", "badexample.com", true],
  ["example.com:443", "example.com", false],
  ["example.com:80", "example.com", true],
  ["192.0.2.0/24", "192.0.2.7", false],
  ["192.0.2.0/29", "192.0.2.9", true],
  ["2.7", "192.0.2.7", true],
  ["192.0.2.0/99,192.0.2.0/x", "192.0.2.7", true],
  ["[2001:db8::1]:443", "2001:db8::1", false],
  ["2001:db8::/32", "2001:db8::1", false],
] as const)("with NO_PROXY=%s, %s goes through the proxy: %s", ([NO_PROXY, host, proxied]) => {
  expect(route({ HTTPS_PROXY, NO_PROXY }, host)).toBe(proxied ? "proxy.example:3128" : "direct");
});

test("each scheme has its own variable, in either case, and the scheme of a proxy may be left out", () => {
  expect(route({ HTTPS_PROXY }, "example.com", 80, false)).toBe("direct");
  expect(route({ HTTPS_PROXY, https_proxy: "lower.example:8080" }, "example.com")).toBe("lower.example:8080");
  expect(readProxySettings({ HTTPS_PROXY: " " })).toBeNull();
});

test("a proxy that cannot be used is refused by its variable's name, without its password", () => {
  expect(() => readProxySettings({ HTTP_PROXY: "socks5://me:hunter2@proxy.example" })).toThrow(
    /^HTTP_PROXY must look like (?!.*hunter2)/,
  );
});
