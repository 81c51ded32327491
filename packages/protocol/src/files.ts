import * as z from "zod";
import { idSchema } from "./common.ts";

/** Where a task's model leaves what it hands back. */
export const OUTPUTS_FOLDER = "outputs";
/** The `path` under which a task keeps the changes to its checkout. */
export const DIFF_PATH = "changes.diff";

export interface TaskFile {
  /** Relative to the task's folder. */
  path: string;
  bytes: number;
  /** A path on the gateway, which takes the caller's key. */
  url: string;
}

export interface TaskCheckout {
  url: string;
  ref: string;
  /** What `ref` pointed at when the folder was first set up. Null until then. */
  commit: string | null;
}

export const uploadSchema = z.object({ fileId: z.string(), bytes: z.int() });
export type Upload = z.infer<typeof uploadSchema>;

/** A file that was sent in a chat, in either direction. `GET /v1/files/<fileId>` gives its bytes. */
export interface ChatFile extends Upload {
  name: string;
}

/** The most files that go with one message. */
export const FILES_PER_MESSAGE = 10;

const pathSchema = z
  .string()
  .max(1000)
  .overwrite((path) => path.replace(/^(?:\.\/)+/, ""))
  .regex(/^[^\p{Cc}\p{Cs}\\]*$/u, "a path has / between its names, and no control characters")
  .refine(
    (path) => path.split("/").every((name) => !/^\.{0,2}$/.test(name)),
    "a path is relative to the task's folder, and has no empty name, . or ..",
  )
  .refine((path) => !/(?:^|\/)\.git(?:\/|$)/i.test(path), "a path cannot be in .git")
  .refine(
    (path) => path.split("/").every((name) => new TextEncoder().encode(name).length <= 255),
    "a name has at most 255 bytes",
  );

export const inputFilesSchema = z.array(
  z
    .strictObject({
      /** Relative, with no `..` or `.git` in it. */
      path: pathSchema,
      /** A small file's content. Give this or `fileId`. */
      text: z.string().optional(),
      /** An upload from `POST /v1/files`, or a file of a task that the key can see. */
      fileId: idSchema.optional().describe("From POST /v1/files"),
    })
    .refine((file) => (file.text === undefined) !== (file.fileId === undefined), "give either text or fileId"),
);
export type InputFile = z.output<typeof inputFilesSchema>[number];

export const gitSourceSchema = z.strictObject({
  /**
   * An HTTP or HTTPS address with no password in it. A private one needs an admin, or its host in `git.allowedHosts` or
   * the secret's `hosts`. An admin may also name a path on the gateway.
   */
  url: z
    .string()
    .max(2000)
    .regex(/^[^\p{Cc}\p{Cs}]+$/u, "a URL has no control characters"),
  /** A branch, a tag, a commit, or a full name such as `refs/pull/7/head`. */
  ref: z
    .string()
    .max(255)
    .regex(
      /^(?![-+/])(?!.*(?:\.\.|@\{|\/\/))[^\p{Cc}\p{Cs}\s~^:?*[\\]+$/u,
      "a ref is a branch, a tag, a commit or a name such as refs/pull/7/head",
    )
    .default("HEAD"),
  secret: z.string().min(1).max(100).optional().describe("The name of a stored secret: a token, or user:password"),
});
export type GitSource = z.output<typeof gitSourceSchema>;

const IMAGE_TYPES = new Map([
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
]);

/** Only for the formats that cannot carry script, which SVG can. */
export function imageTypeOf(path: string): string | undefined {
  return IMAGE_TYPES.get(/\.(\w+)$/.exec(path)?.[1]?.toLowerCase() ?? "");
}
