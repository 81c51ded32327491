import * as z from "zod";
import { idSchema } from "./common.ts";

/** What stands for a person's name once they are erased. */
export const ERASED_NAME = "Erased person";

export const leaveInput = z.strictObject({
  id: idSchema,
  automationsTo: idSchema.optional().describe("The person who takes their automations. Without one, those stop"),
  keepIssued: z.boolean().optional().describe("Leave valid the keys that they made for others"),
});
export type LeaveInput = z.output<typeof leaveInput>;

export interface Departure {
  /** The names of the keys that it ended. */
  revokedKeys: string[];
  /** The names of their automations. */
  handedOver: string[];
  stopped: string[];
  /** What a handed-over automation does differently now. */
  notes: string[];
}

export interface Erasure {
  personId: string;
  /** `done` once the database and the disk of every running gateway have nothing left. */
  status: "under_way" | "done";
  startedAt: string;
}

/** What leaving would end. */
export interface Holdings {
  /** The names of their valid keys, and of those that they made for others. */
  keys: string[];
  issuedKeys: string[];
  automations: string[];
  openTasks: number;
}
