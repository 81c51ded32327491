import { startDemo } from "./start.ts";

const interrupted = new Promise<void>((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve());
});

console.log("Starting a throwaway demo fleet. Its model is a script: no API key is used, and the costs are made up.");
{
  await using demo = await startDemo();
  const { gateway } = demo;
  console.log("Playing a scripted week of work through it, and backdating that.");
  const shown = demo.fill().then((memberLink) => {
    console.log(`
Sign in (works once): ${gateway.signInLink}
Or open ${gateway.url} and enter this key: ${gateway.adminKey}

Things to look at:
- Overview has last night's failed automation, and Usage has the task tree that cost most of the week's money.
- Under Approvals, a command and a question wait for you.
- In the session "Status page", a confined command uses a secret that it cannot read, and meets a blocked host.
- Under Tasks, "Count the failures" came from a program, and has a checked output and a file.
- Memory has what the agent was told to remember, and Automations has a schedule and a webhook.
- The session "Returns" has a bad reply. Mark it, make its task a case, and under Evaluations try a draft whose
  AGENTS.md says "Returns are taken for 30 days."
- To see only what a member of a team sees, open this in a private window: ${memberLink}

To follow docs/tutorial.md, paste this into a second terminal:
export MUSTER_URL=${gateway.url} MUSTER_KEY=${gateway.adminKey}

Ctrl-C stops the demo and deletes ${gateway.home}.`);
    return interrupted;
  });
  await Promise.race([shown, interrupted]);
}
console.log("\nThe demo has stopped, and its data is deleted.");
