import { expect } from "@playwright/test";
import { rawRequest } from "../support/access.ts";
import { signIn, test } from "./fixtures.ts";

test("a page's scripts come compressed and stay small, and a client that takes no gzip gets them plain", async ({
  page,
  fleet: { gateway },
}) => {
  const html = (await rawRequest(gateway, "/tasks", {})).body;
  const paths = Array.from(html.matchAll(/<script src="([^"]+)"(?![^>]*noModule)/g), ([, path]) => path!);
  const sizes = async (headers: Record<string, string>, encoding?: string) => {
    let bytes = 0;
    for (const path of paths) {
      const answer = await rawRequest(gateway, path, headers);
      expect(answer.headers["content-type"]).toContain("javascript");
      expect(answer.headers["content-encoding"]).toBe(encoding);
      bytes += Number(answer.headers["content-length"]);
    }
    return bytes;
  };
  const [plain, compressed] = [await sizes({}), await sizes({ "accept-encoding": "gzip, br" }, "gzip")];
  // All of zod, which `import { z } from "zod"` brings in, would add a quarter.
  expect(plain).toBeLessThan(1_100_000);
  expect(compressed).toBeLessThan(plain / 2);

  await signIn(page, `${gateway.url}/tasks`, gateway.adminKey);
  await expect(page.getByRole("heading", { name: "Tasks", exact: true })).toBeVisible();
});
