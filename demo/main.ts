import { startDemo } from "./start.ts";

const interrupted = new Promise<void>((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve());
});

console.log("Starting a throwaway demo fleet. Its model is a script: no API key is used, and the costs are made up.");
{
  await using demo = await startDemo();
  const { gateway } = demo;
  console.log("Playing a scripted week of work through it, and backdating that.");
  const shown = demo.fill().then(() => {
    console.log(`
Sign in (works once): ${gateway.signInLink}
Or open ${gateway.url} and enter this key: ${gateway.adminKey}

Send any message to see a reply and a command stream. One command is waiting under Approvals.
Last night's automation failed (see Overview), and one task tree cost most of the week's money (see Usage).
The session "Returns" has a bad reply. Mark it, make its task a case, and under Evaluations try a draft whose
AGENTS.md says "Returns are taken for 30 days."
Ctrl-C stops the demo and deletes ${gateway.home}.`);
    return interrupted;
  });
  await Promise.race([shown, interrupted]);
}
console.log("\nThe demo has stopped, and its data is deleted.");
