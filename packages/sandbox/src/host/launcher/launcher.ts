// The entry of the process that starts a gateway's host commands, and kills them when the gateway ends, however it ends.
// A fork costs in proportion to the memory of the process that forks and blocks it meanwhile, so this one imports little.
import { Command } from "./command.ts";
import type { Addressed, Order, Report } from "./messages.ts";

const commands = new Map<number, Command>();

process.title = "muster-launcher";
// It must outlast a gateway that is told to stop.
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, () => {});

process.on("message", ([slot, order]: Addressed<Order>) => {
  if (order.type !== "start") return commands.get(slot)?.obey(order);
  // Given a callback, `send` does not throw once the gateway has gone.
  const command = new Command(order.program, (report, sent = () => {}) =>
    process.send?.([slot, report] satisfies Addressed<Report>, sent),
  );
  commands.set(slot, command);
  void command.over.then(() => commands.delete(slot));
});

process.on("disconnect", () => {
  for (const command of commands.values()) command.obey({ type: "kill" });
  void Promise.all(Array.from(commands.values(), ({ over }) => over)).then(() => process.exit());
});
