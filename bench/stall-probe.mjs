// Loaded into the gateway under test. At SIGUSR2 it prints the most CPU time that the main thread has used between two
// turns of its event loop since the last signal. Unlike the clock, that does not count what other programs take.
import { isMainThread } from "node:worker_threads";

if (isMainThread && process.argv.includes("gateway")) {
  let last = 0;
  let longest = 0;
  const note = () => {
    const { user, system } = process.threadCpuUsage();
    const now = (user + system) / 1000;
    longest = Math.max(longest, now - last);
    last = now;
  };
  setInterval(note, 1).unref();
  process.on("SIGUSR2", () => {
    note();
    console.log(`stall ${longest.toFixed(1)} ms`);
    longest = 0;
  });
}
