import { afterEach, expect, test, vi } from "vitest";
import { compose, readAttachment } from "../features/chat/attachments.ts";

test("a text file goes inline, without its BOM, in a fence that it cannot close", async () => {
  const file = await readAttachment(new File(["\uFEFFa\n```\nb\n"], "notes.md"));
  expect(compose("Read this", [file])).toEqual({ message: "Read this\n\nnotes.md:\n````\na\n```\nb\n````" });
});

test("an image with no words goes with its name", async () => {
  const file = await readAttachment(new File([Uint8Array.of(0, 255)], "a.png", { type: "image/png" }));
  expect(compose(" ", [file])).toEqual({ message: "a.png", images: [{ mimeType: "image/png", data: "AP8=" }] });
});

afterEach(() => void vi.unstubAllGlobals());

test.each([
  ["Latin-1", Buffer.from("caf\u00E9 au lait", "latin1")],
  ["UTF-16", Buffer.from("text", "utf16le")],
  ["over 1 MB", Buffer.alloc(1_000_001, "a")],
])("text that is %s is uploaded as it is", async (_kind, bytes) => {
  const post = vi.fn<typeof fetch>(async () => Response.json({ fileId: "f1" }));
  vi.stubGlobal("fetch", post);
  const file = await readAttachment(new File([bytes], "a.txt"));
  expect(compose("", [file])).toEqual({ message: "a.txt", files: [{ name: "a.txt", fileId: "f1" }] });
  expect(bytes.equals(await new Response(post.mock.calls[0]?.[1]?.body).bytes())).toBe(true);
});

test("a file that is refused says why", async () => {
  vi.stubGlobal("fetch", async () => Response.json({ error: { message: "It is over 25 MB." } }, { status: 413 }));
  const refused = readAttachment(new File([Uint8Array.of(0)], "a.bin"));
  await expect(refused).rejects.toThrow("a.bin could not be uploaded. It is over 25 MB.");
});
