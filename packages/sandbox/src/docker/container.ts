import { setTimeout as sleep } from "node:timers/promises";
import type { Duplex } from "node:stream";
import { MusterError } from "@muster/protocol";
import type Docker from "dockerode";
import type { ExecRequest, ExecResult } from "../sandbox.ts";
import { DRAIN_MS, within } from "../within.ts";
import { type Answer, Channel } from "./channel.ts";
import { causeOf, inTime, removeContainer, unavailable } from "./engine.ts";
import { killLane, NO_PROGRAM, NO_WORKDIR, openLane, runCommand } from "./shell-script.ts";

const IDLE_LANES = 16;
const KILL_MS = 10_000;
const LAST_OUTPUT_MS = 1000;
const KILLED = 137;
const STREAMS = { hijack: true, stream: true, stdin: true, stdout: true, stderr: true };

/** A shell that runs commands, one at a time. */
interface Lane {
  channel: Channel;
  pid: number;
  tag: string;
}

function startFailure({ command, workdir }: ExecRequest, status: number): MusterError {
  const causes: Record<number, string> = {
    [NO_WORKDIR]: `The sandbox's user cannot enter ${workdir}; let others read it, with chmod o+rx`,
    [NO_PROGRAM]: `Cannot start ${typeof command === "string" ? "the shell" : command[0]}: no such file or directory`,
  };
  return new MusterError("tool_error", causes[status] ?? "Cannot start the command");
}

/** A running container. `docker exec` is slow, so each is held open as a lane and takes command after command. */
export class Container {
  readonly name: string;
  readonly #docker: Docker;
  /** The container's first shell. It kills for the lanes, which needs no new process, and the container ends with it. */
  readonly #control: Channel;
  readonly #idle: Lane[] = [];
  #controlTurn: Promise<unknown> = Promise.resolve();
  #lanes = 0;
  #relay: Promise<void> | undefined;

  private constructor(docker: Docker, name: string, control: Channel) {
    this.#docker = docker;
    this.name = name;
    this.#control = control;
  }

  static async start(docker: Docker, name: string, options: Docker.ContainerCreateOptions): Promise<Container> {
    let control: Channel | undefined;
    try {
      const created = await inTime(docker.createContainer({ ...options, name }));
      control = new Channel(docker, (await inTime(created.attach(STREAMS))) as Duplex);
      await inTime(created.start());
      if (!(await inTime(control.run("mark 000.")))) throw new Error("it ended at once; the image must have sh");
      return new Container(docker, name, control);
    } catch (error) {
      control?.socket.destroy();
      // If this fails too, a later sweep removes it.
      await removeContainer(docker, name).catch(() => {});
      throw unavailable(`Cannot start a sandbox from ${options.Image} (${causeOf(error)}). Check sandbox.docker.`);
    }
  }

  get alive(): boolean {
    return !this.#control.socket.destroyed;
  }

  async remove(): Promise<void> {
    this.#control.socket.destroy();
    for (const { channel } of this.#idle.splice(0)) channel.socket.destroy();
    await removeContainer(this.#docker, this.name);
  }

  /** Resolves once the relay listens. One that has ended, as when a command killed it, is started again. */
  keepRelay(command: string[]): Promise<void> {
    const forget = (): void => (this.#relay = undefined);
    const start = async (): Promise<void> => {
      const Env = ["NODE_OPTIONS=", "NODE_EXTRA_CA_CERTS=", "LD_PRELOAD=", "UV_THREADPOOL_SIZE=1"];
      const options = { Cmd: command, Env, AttachStdin: true, AttachStdout: true, AttachStderr: true };
      const exec = await inTime(this.#docker.getContainer(this.name).exec(options));
      const stream = await inTime(exec.start({ hijack: true, stdin: true }));
      const said = new Promise<string>((resolve) => {
        // Each piece of output comes after a header of eight bytes.
        stream.on("data", (chunk: Buffer) => chunk.length > 8 && resolve(chunk.toString()));
        stream.once("close", () => resolve("it ended at once"));
      });
      stream.on("error", () => stream.destroy()).on("end", () => stream.destroy());
      const first = await inTime(said);
      if (first.endsWith("ready\n") || first.endsWith("ready")) return void stream.once("close", forget);
      stream.destroy();
      throw new Error(first.replace(/[^ -~]+/g, " ").slice(0, 200));
    };
    return (this.#relay ??= start().catch((error: unknown) => (forget(), Promise.reject(error))));
  }

  /** `workdir` is a real path in the container. */
  async exec(request: ExecRequest): Promise<ExecResult> {
    const { signal, stdin } = request;
    const script = runCommand(request);
    signal.throwIfAborted();
    const lane = await this.#takeLane();
    const { channel } = lane;
    let started = false;
    let answer: Answer | null | undefined;
    const onStart = (): void => {
      started = true;
      stdin?.pipe(channel.socket);
      request.onStart?.();
    };
    if (!signal.aborted) {
      const running = channel.run(script, { onStart, onOutput: (stream, chunk) => request.onOutput(stream, chunk) });
      if (await within(request.timeoutMs, running, signal)) answer = await running;
    }
    if (answer?.leftovers) await sleep(DRAIN_MS);
    if (!answer || answer.leftovers || stdin) await this.#kill(lane);
    else if (this.#idle.length < IDLE_LANES) this.#idle.push(lane);
    else channel.socket.destroy();
    channel.mute();
    signal.throwIfAborted();
    if (answer === undefined) return { exitCode: null, timedOut: true };
    if (!answer && !this.alive) {
      throw new MusterError(
        "unavailable",
        "The sandbox's container stopped during the command. Its outcome is unknown.",
      );
    }
    if (!started) throw startFailure(request, answer?.status ?? KILLED);
    return { exitCode: answer?.status ?? KILLED, timedOut: false };
  }

  async #takeLane(): Promise<Lane> {
    for (let lane; (lane = this.#idle.pop());) if (!lane.channel.socket.destroyed) return lane;
    try {
      const options = { Cmd: ["sh"], AttachStdin: true, AttachStdout: true, AttachStderr: true };
      const exec = await inTime(this.#docker.getContainer(this.name).exec(options));
      const channel = new Channel(this.#docker, await inTime(exec.start({ hijack: true, stdin: true })));
      let said = "";
      await inTime(channel.run(openLane(++this.#lanes), { onOutput: (_, chunk) => (said += chunk.toString()) }));
      const [, pid, tag] = /^(\d+) (\d+)$/.exec(said) ?? [];
      if (pid && tag) return { channel, pid: Number(pid), tag };
      channel.socket.destroy();
      throw new Error(said || "its shell ended at once");
    } catch (error) {
      throw unavailable(`The sandbox cannot take another command (${causeOf(error)}).`);
    }
  }

  /** Ends the lane and all that it started. If the container will not do that, the container goes. */
  async #kill({ channel, pid, tag }: Lane): Promise<void> {
    const kill = async (): Promise<void> => {
      if (!(await within(KILL_MS, this.#control.run(killLane(pid, tag))))) await this.remove().catch(() => {});
    };
    await (this.#controlTurn = this.#controlTurn.then(kill));
    await within(LAST_OUTPUT_MS, channel.closed);
    channel.socket.destroy();
  }
}
