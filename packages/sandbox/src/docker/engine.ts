import { MusterError } from "@muster/protocol";
import type Docker from "dockerode";
import { within } from "../within.ts";

const PING_MS = 10_000;
const CALL_MS = 60_000;

export function unavailable(cause: string): MusterError {
  return new MusterError("unavailable", `${cause} Nothing was run on the host.`);
}

export function causeOf(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return message
    .replace(/^\(HTTP code \d+\) .*? - /, "")
    .trim()
    .replace(/\.$/, "");
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof Error && "statusCode" in error && statuses.includes(Number(error.statusCode));
}

/** An engine that hangs must fail a call as one that is away does. */
export async function inTime<T>(call: Promise<T>, ms = CALL_MS): Promise<T> {
  if (await within(ms, call)) return call;
  throw new Error(`Docker did not answer in ${ms / 1000} s`);
}

/** The engine that DOCKER_HOST names, once it has answered. */
export async function connect(): Promise<Docker> {
  const { default: Client } = await import("dockerode");
  try {
    const docker = new Client();
    await inTime(docker.ping(), PING_MS);
    return docker;
  } catch (error) {
    throw unavailable(
      `The sandbox needs Docker, which is not reachable (${causeOf(error)}). Start Docker, or set DOCKER_HOST to an engine that the gateway's user may use.`,
    );
  }
}

export interface EngineTraits {
  /** It runs as an ordinary user, whom its containers know as root. */
  rootless: boolean;
  selinux: boolean;
  /** Whether it can limit memory, CPU and processes. A rootless one needs cgroups v2 and systemd for that. */
  limits: boolean;
}

export async function traitsOf(docker: Docker): Promise<EngineTraits> {
  const info = (await inTime(docker.info()).catch((error: unknown) => {
    throw unavailable(`Docker does not describe itself (${causeOf(error)}).`);
  })) as { SecurityOptions?: string[] | null; CgroupDriver?: string };
  const has = (name: string): boolean => !!info.SecurityOptions?.some((each) => each.split(",")[0] === `name=${name}`);
  return { rootless: has("rootless"), selinux: has("selinux"), limits: info.CgroupDriver !== "none" };
}

export async function removeContainer(docker: Docker, name: string): Promise<void> {
  const container = docker.getContainer(name);
  try {
    await inTime(container.remove({ force: true, v: true })).catch((error: unknown) => {
      // The engine is already removing it.
      if (hasStatus(error, 409)) return inTime(container.wait({ condition: "removed" }));
      throw error;
    });
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
}
