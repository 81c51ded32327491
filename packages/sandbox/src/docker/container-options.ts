import type Docker from "dockerode";
import type { EngineTraits } from "./engine.ts";
import { DEFAULT_IMAGE } from "./images.ts";
import { contains, WORKSPACE_MOUNT } from "../files/workspace.ts";
import type { Layout, Mount } from "./layout.ts";

export const CONTAINER_HOME = "/tmp";
const DEFAULT_MEMORY = "2g";
const MAX_PROCESSES = 512;

function bytesOf(size: string): number {
  const unit = /[kmg]/.exec(size.toLowerCase())?.[0] ?? "b";
  return Math.round(Number.parseFloat(size) * 1024 ** "bkmg".indexOf(unit));
}

export function containerOptions(
  { settings, user, masks }: Layout,
  given: Mount[],
  engine: EngineTraits,
): Docker.ContainerCreateOptions {
  const mounts = [
    ...given.filter(({ target }) => !masks.some((mask) => contains(mask.target, target))),
    ...masks.flatMap(({ target, isFolder }) => (isFolder ? [] : { source: "/dev/null", target, readOnly: true })),
  ];
  const emptied = Object.fromEntries(masks.flatMap(({ target, isFolder }) => (isFolder ? [[target, "ro"]] : [])));
  const {
    image = DEFAULT_IMAGE,
    memory = DEFAULT_MEMORY,
    cpus = 0,
    network = "none",
    pidsLimit = MAX_PROCESSES,
  } = settings;
  return {
    Image: image,
    // The shell reads from the gateway. However the gateway ends, so does the shell, and the engine removes the rest.
    Entrypoint: ["sh"],
    Cmd: ["-s"],
    OpenStdin: true,
    StdinOnce: true,
    AttachStdin: true,
    // Under a rootless engine only root is the user who owns the workspace. It still has no capabilities.
    User: engine.rootless ? "0:0" : `${user.uid}:${user.gid}`,
    WorkingDir: WORKSPACE_MOUNT,
    Env: [`HOME=${CONTAINER_HOME}`],
    Healthcheck: { Test: ["NONE"] },
    HostConfig: {
      AutoRemove: true,
      Init: true,
      NetworkMode: network,
      CapDrop: ["ALL"],
      // SELinux would refuse the mounts and the proxy's socket. Relabelling is no way out: it would change the user's own
      // files, and the system's libraries that the relay is lent.
      SecurityOpt: ["no-new-privileges", ...(engine.selinux ? ["label=disable"] : [])],
      ReadonlyRootfs: true,
      Tmpfs: { [CONTAINER_HOME]: "rw,exec,nosuid,nodev,mode=1777", ...emptied },
      PidsLimit: pidsLimit,
      Memory: bytesOf(memory),
      MemorySwap: bytesOf(memory),
      NanoCpus: Math.round(cpus * 1e9),
      LogConfig: { Type: "none", Config: {} },
      Mounts: mounts.map(({ source, target, readOnly }) => ({
        Type: "bind",
        Source: source,
        Target: target,
        ReadOnly: readOnly,
        // A file system mounted below the source would come along writable, whatever `ReadOnly` says.
        BindOptions: { Propagation: "rprivate", NonRecursive: true },
      })),
    },
  };
}
