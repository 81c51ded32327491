// Reviews branches of one repository at once, saves each report, and fails unless all are approved.
import { createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createClient } from "@muster/client";
import { z } from "zod";

const { MUSTER_URL = "http://127.0.0.1:18789", MUSTER_KEY, GIT_SECRET, CALLBACK_URL, OUT = "reviews" } = process.env;
const [url = "", ...branches] = process.argv.slice(2);
const client = createClient({ url: MUSTER_URL, key: MUSTER_KEY });

const Review = z.object({ verdict: z.enum(["approve", "reject"]), summary: z.string() });

async function review(branch: string): Promise<z.infer<typeof Review>> {
  const { output, files } = await client.run({
    message: "Review how this branch differs from main. Write your report to outputs/review.md.",
    git: { url, ref: branch, secret: GIT_SECRET },
    output: Review,
    metadata: { branch },
    timeoutSeconds: 900,
    callbackUrl: CALLBACK_URL,
  });
  const report = files.find(({ path }) => path === "outputs/review.md");
  if (report) {
    const { body } = await client.download(report);
    await pipeline(body ?? [], createWriteStream(join(OUT, `${encodeURIComponent(branch)}.md`)));
  }
  return output;
}

await mkdir(OUT, { recursive: true });
for (const [at, outcome] of (await Promise.allSettled(branches.map(review))).entries()) {
  const { verdict, summary } =
    outcome.status === "fulfilled" ? outcome.value : { verdict: "failed", summary: String(outcome.reason) };
  console.log(`${branches[at]}: ${verdict}. ${summary}`);
  if (verdict !== "approve") process.exitCode = 1;
}
await client.close();
