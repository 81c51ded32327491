import * as z from "zod";
import { agentIdSchema, baseInput, idSchema } from "./common.ts";

export const DEVICE_COMMANDS = [
  "camera.snap",
  "camera.clip",
  "screen.record",
  "location.get",
  "system.notify",
] as const;
export type DeviceCommand = (typeof DEVICE_COMMANDS)[number];

const facing = z.enum(["front", "back"]).default("back");
const durationMs = z.int().min(250).max(60_000).default(3000);

export const DEVICE_PARAMS = {
  "camera.snap": z.strictObject({ facing }),
  "camera.clip": z.strictObject({ facing, durationMs }),
  "screen.record": z.strictObject({ durationMs }),
  "location.get": z.strictObject({}),
  "system.notify": z.strictObject({ title: z.string().min(1).max(200), body: z.string().max(2000).default("") }),
} satisfies Record<DeviceCommand, z.ZodType>;
export type DeviceParams<C extends DeviceCommand = DeviceCommand> = z.output<(typeof DEVICE_PARAMS)[C]>;

/** What the commands that do not make an image or a video answer. */
export const DEVICE_VALUES = {
  "location.get": z.object({
    latitude: z.number().min(-90).max(90),
    longitude: z.number().min(-180).max(180),
    accuracyMeters: z.number().min(0).optional(),
  }),
  "system.notify": z.object({ shown: z.enum(["system", "page"]) }),
};
export type DeviceResult<C extends DeviceCommand> = C extends keyof typeof DEVICE_VALUES
  ? z.input<(typeof DEVICE_VALUES)[C]>
  : Blob;

export interface Device {
  id: string;
  name: string;
  /** Where it paired from. */
  address: string;
  /** What it said that it can do. */
  offers: DeviceCommand[];
  /** What it may be asked. */
  commands: DeviceCommand[];
  /** Null means every agent. */
  agents: string[] | null;
  online: boolean;
  pairedAt: string;
  approvedAt: string | null;
  /** Of its approval and its grants. */
  revision: string;
}

export interface DeviceInvite {
  code: string;
  /** The page that pairs a browser. Without an `origin`, only its path. */
  link: string;
  expiresAt: string;
}

const commands = z
  .array(z.enum(DEVICE_COMMANDS))
  .max(100)
  .transform((given) => DEVICE_COMMANDS.filter((command) => given.includes(command)));

export const inviteDeviceInput = z
  .strictObject({
    origin: z
      .url({ protocol: /^https?$/ })
      .optional()
      .describe("Where the device reaches the gateway"),
  })
  .default({});
export type InviteDeviceInput = z.output<typeof inviteDeviceInput>;

// Strict, because a misspelled `agents` would open the device to all of them.
export const grantDeviceInput = z.strictObject({
  ...baseInput,
  id: idSchema,
  commands,
  agents: z.array(agentIdSchema).max(200).nullish().describe("Null is every agent. Left out, it stays as it is"),
});
export type GrantDeviceInput = z.output<typeof grantDeviceInput>;

export const pairDeviceInput = z.object({
  code: z.string().max(100),
  name: z
    .string()
    .trim()
    .min(1)
    .max(60)
    .regex(/^[^\p{Cc}\p{Cs}\p{Bidi_Control}]*$/u, "a name holds no control characters"),
  commands,
});
export type PairDeviceInput = z.output<typeof pairDeviceInput>;

export const pairedDeviceSchema = z.object({ id: z.string(), token: z.string() });
export type PairedDevice = z.output<typeof pairedDeviceSchema>;

export interface DeviceCall {
  id: string;
  agentId: string;
  command: DeviceCommand;
  params: DeviceParams;
}

/** What comes down a device's stream. After `ended` it must not connect again by itself. */
export type DeviceEvent =
  | { type: "status"; name: string; approved: boolean; commands: DeviceCommand[] }
  | ({ type: "call" } & DeviceCall)
  | { type: "cancel"; id: string }
  | { type: "ended"; reason: "revoked" | "replaced" };
