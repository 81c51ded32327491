// A command that prints the time, so that a reader can tell how long each line took to arrive.
import type { SessionEvent } from "@muster/protocol";

/** The gaps run unevenly from 5 to 75 ms, so that lines fall on every part of a coalescing window. */
export function clockCommand(lines: number): string {
  const print = "console.log(performance.timeOrigin + performance.now())";
  const pause = "await new Promise((wake) => setTimeout(wake, 5 + ((n * 37) % 71)))";
  return `"${process.execPath}" --input-type=module -e 'for (let n = 0; n < ${lines}; n++) { ${pause}; ${print} }'`;
}

/** Takes the output in pieces of any size, and adds the delay of each whole line to `delays`. */
export function clockReader(delays: number[]): (text: string) => void {
  let rest = "";
  return (text) => {
    const now = performance.timeOrigin + performance.now();
    const lines = (rest + text).split("\n");
    rest = lines.pop()!;
    for (const line of lines) delays.push(now - Number(line));
  };
}

export function onOutput(read: (text: string) => void): (event: SessionEvent) => void {
  return (event) => {
    if (event.type === "delta" && event.channel === "output") read(event.text);
  };
}
