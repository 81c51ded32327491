import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { startRepository } from "../../e2e/support/git.ts";
import { type Scenario, timed } from "../measure.ts";
import { megabytes, pss } from "../pss.ts";

const [FILES, FILE_BYTES, AT_ONCE] = [2000, 10_000, 20];

export const run: Scenario = async ({ start, report }) => {
  await using gateway = await start();
  const { client } = gateway;

  /** The time, and how far the gateway's memory rose meanwhile. */
  async function measure(name: string, work: () => Promise<unknown>): Promise<void> {
    const before = await pss(gateway.pid);
    const time = timed(() => work().then(() => {}));
    let peak = before;
    while (!(await Promise.race([time, sleep(50, 0)]))) peak = Math.max(peak, await pss(gateway.pid));
    report(name, `${(await time).toFixed(0)} ms, +${megabytes(peak - before)}`);
  }

  for (const size of [100e6, 250e6]) {
    const data = randomBytes(size);
    let url = "";
    await measure(`Upload ${megabytes(size)}`, async () => (url = `/v1/files/${(await client.upload(data)).fileId}`));
    const hash = createHash("sha1");
    await measure(`Download ${megabytes(size)}`, async () => {
      for await (const chunk of (await client.download({ url })).body ?? []) hash.update(chunk);
    });
    assert.equal(hash.digest("hex"), createHash("sha1").update(data).digest("hex"));
  }

  const names = Array.from({ length: FILES }, (_, n) => `src/${n % 50}/${n}.txt`);
  const text = (): string => randomBytes(FILE_BYTES / 2).toString("hex");
  await using repository = await startRepository(Object.fromEntries(names.map((name) => [name, text()])));
  await repository.git("gc", "--quiet");
  const task = (git?: { url: string }): Promise<unknown> => client.run({ message: "hello", git });
  await task();
  await measure("A task with no checkout", task);
  await measure(`The first with ${FILES} files, ${megabytes(FILES * FILE_BYTES)}`, () => task({ url: repository.url }));
  await measure("The second", () => task({ url: repository.url }));
  await measure(`${AT_ONCE} at once`, () =>
    Promise.all(Array.from({ length: AT_ONCE }, () => task({ url: repository.url }))),
  );
};
