import { randomBytes } from "node:crypto";
import { crc32 } from "node:zlib";
import { type ContentBlock, type ImageBlock, type Message, textContent, textOf } from "@muster/protocol";
import * as fc from "fast-check";
import sharp, { type Sharp } from "sharp";
import { describe, expect, test } from "vitest";
import { animatedGif, flat } from "../../../e2e/support/pictures.ts";
import { fitImage, imageContent } from "../src/kernel/images/fit.ts";
import type { Context } from "../src/sessions/context.ts";
import { cutUnsentImages, makeSendable } from "../src/worker/sendable.ts";

const block = (bytes: Buffer, mimeType = "image/png"): ImageBlock => ({
  type: "image",
  mimeType,
  data: bytes.toString("base64"),
});
const imagesOf = (content: Message["content"]) => content.filter((each) => each.type === "image");
const noise = (width: number, height: number) =>
  sharp(randomBytes(width * height * 3), { raw: { width, height, channels: 3 } });
const opened = ({ data }: ImageBlock) => sharp(Buffer.from(data, "base64"));

async function fit(source: Sharp | Buffer, maxParts = 8) {
  const content = await fitImage(block(Buffer.isBuffer(source) ? source : await source.toBuffer()), maxParts);
  const images = imagesOf(content);
  const shapes = await Promise.all(
    images.map(async (image) => {
      const { format, width, height } = await opened(image).metadata();
      expect(image.mimeType).toBe(`image/${format}`);
      return `${format} ${width}x${height}`;
    }),
  );
  return { images, shapes, text: textOf(content) };
}

async function colourAt(image: ImageBlock | undefined, left: number, top: number) {
  const pixel = await opened(image!).extract({ left, top, width: 1, height: 1 }).raw().toBuffer();
  return [...pixel].map((value) => Math.round(value / 255)).join("");
}

const stripe = (width: number, height: number, top: number) => [
  { input: { create: { width, height, channels: 3 as const, background: "red" } }, left: 0, top },
];

describe("an image", () => {
  test("that is right keeps its bytes, and gets its true type and plain base64", async () => {
    const jpeg = block(await flat(40, 30).jpeg().toBuffer(), "image/jpeg");
    expect(await fitImage({ ...jpeg, mimeType: "image/png" }, 8)).toEqual([jpeg]);
    expect(await fitImage({ ...jpeg, data: jpeg.data.replace(/.{76}/g, "$&\n") }, 8)).toEqual([jpeg]);
  });

  test.for<[string, Sharp, string]>([
    ["a large photo", flat(4000, 3000).jpeg(), "jpeg 2000x1500"],
    ["a phone's screenshot", flat(1170, 2532).png(), "png 924x2000"],
    ["a heavy PNG", noise(800, 800).png(), "jpeg 800x800"],
    ["CMYK", flat(40, 30).toColourspace("cmyk").jpeg(), "jpeg 40x30"],
    ["16 bits of grey", flat(40, 30).toColourspace("grey16").png(), "png 40x30"],
    ...(["gif", "webp", "tiff", "avif"] as const).map((format): [string, Sharp, string] => [
      format,
      flat(40, 30).toFormat(format),
      "png 40x30",
    ]),
  ])("that is %s is drawn anew", async ([, source, shape]) => expect((await fit(source)).shapes).toEqual([shape]));

  test("is turned as its EXIF says", async () => {
    const { shapes, images } = await fit(
      flat(80, 40, "blue")
        .composite(stripe(80, 16, 0))
        .withMetadata({ orientation: 6 })
        .jpeg(),
    );
    expect(shapes).toEqual(["jpeg 40x80"]);
    expect([await colourAt(images[0], 38, 70), await colourAt(images[0], 2, 2)]).toEqual(["100", "001"]);
  });

  test("that is transparent gets white behind it, not black", async () => {
    const clear = sharp({ create: { width: 8, height: 8, channels: 4, background: "#0000" } }).webp();
    expect(await colourAt((await fit(clear)).images[0], 0, 0)).toBe("111");
  });

  test("that moves is shown by its first frame, and says so", async () => {
    const { images, text } = await fit(await animatedGif());
    expect([await colourAt(images[0], 0, 0), text]).toEqual([
      "100",
      expect.stringContaining("first of an image's 2 frames"),
    ]);
  });

  test("that is long is cut into parts at full size, down to its last row", async () => {
    const page = await flat(1280, 9000, "white")
      .composite(stripe(1280, 1, 8999))
      .png()
      .toBuffer();
    const { shapes, images, text } = await fit(page);
    expect(shapes).toEqual(Array(7).fill("png 1280x1329"));
    expect(text).toBe("[An image of 1280×9000 follows, in 7 overlapping parts, from top to bottom.]");
    expect([await colourAt(images[6], 0, 1327), await colourAt(images[6], 0, 1328)]).toEqual(["111", "100"]);
    expect((await fit(page, 1)).shapes).toEqual(["png 284x2000"]);
    expect((await fit(flat(60_000, 1).png())).shapes).toEqual(Array(8).fill("png 1500x1"));
  });

  test("that cannot be read becomes a note with the cause", async () => {
    const [png, jpeg] = await Promise.all([noise(200, 200).png().toBuffer(), noise(200, 200).jpeg().toBuffer()]);
    const vast = Buffer.from(png);
    vast.writeUInt32BE(30_000, 16);
    vast.writeUInt32BE(30_000, 20);
    vast.writeUInt32BE(crc32(vast.subarray(12, 29)), 29);
    const cases: [Buffer, string][] = [
      [png.subarray(0, 50_000), "cut off"],
      [jpeg.subarray(0, 5000), "cut off"],
      [vast, "over 50 megapixels"],
      [await flat(70_000, 1).png().toBuffer(), "pixels long"],
      [Buffer.from('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'), "not a PNG"],
      [Buffer.from("BM\0\0"), "not a PNG"],
      [Buffer.from("\0\0\0\x18ftypheic\0\0\0\0"), "not a PNG"],
      [Buffer.alloc(0), "not a PNG"],
    ];
    for (const [bytes, cause] of cases)
      expect(await fit(bytes)).toMatchObject({ shapes: [], text: expect.stringContaining(cause) });
  });

  test("that is heavy is stored only as a model gets it", async () => {
    const stored = imagesOf(await imageContent(await noise(1200, 1200).png().toBuffer()));
    expect(stored).toMatchObject([{ mimeType: "image/jpeg", data: expect.toSatisfy((data) => data.length < 2e6) }]);
  });
});

describe("a conversation", async () => {
  const READER = { model: "local/small", prompt: { model: null, windowTokens: null } };
  const png = await flat(4, 4).png().toBuffer();
  const [light, heavy] = [block(png), block(Buffer.concat([png], 900_000))];
  const reply: Message = { role: "assistant", content: textContent("Seen."), stopReason: "stop" };

  function contextOf(turns: ContentBlock[][]): Context {
    const messages = turns.flatMap((content): Message[] => [
      { role: "user", content: content.map((each) => ({ ...each })) },
      reply,
    ]);
    return { summary: null, entries: messages.slice(0, -1).map((message, index) => ({ seq: index + 1, message })) };
  }

  async function sent(turns: ContentBlock[][]) {
    const context = contextOf(turns);
    const { notices } = await makeSendable(context, READER);
    const messages = context.entries.map(({ message }) => message);
    return { context, notices, messages, images: messages.flatMap(({ content }) => imagesOf(content)) };
  }

  test("stays within a request's limits, and its start changes only when the asker is told", async () => {
    const turn = fc.oneof(
      fc.nat(120).map((count) => Array(count).fill(light)),
      fc.nat(4).map((count) => Array(count).fill(heavy)),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(turn, { minLength: 2, maxLength: 8 }), async (turns) => {
        const [before, after] = [await sent(turns.slice(0, -1)), await sent(turns)];
        expect(after.images.length).toBeLessThanOrEqual(100);
        expect(after.images.reduce((sum, { data }) => sum + data.length, 0)).toBeLessThanOrEqual(15e6);
        expect(imagesOf(after.messages.at(-1)!.content)).toHaveLength(Math.min(100, turns.at(-1)!.length));
        expect(after.notices.length > 0).toBe(after.images.length < before.images.length + turns.at(-1)!.length);
      }),
      { seed: 15, numRuns: 25 },
    );
  });

  test("of 200 images, one a turn, changes its start twice", async () => {
    const context = contextOf([[light]]);
    const changedAt: number[] = [];
    for (let count = 2; count <= 200; count++) {
      context.entries.push(
        { seq: count * 2, message: reply },
        { seq: count * 2 + 1, message: { role: "user", content: [{ ...light }] } },
      );
      if ((await makeSendable(context, READER)).rewound) changedAt.push(count);
    }
    expect(changedAt).toEqual([101, 152]);
  });

  test("is summarized once it stores many images that are no longer sent", async () => {
    const turns = (count: number) => Array.from({ length: count }, () => [heavy]);
    expect(cutUnsentImages((await sent(turns(20))).context.entries)).toBe(0);
    const { context, images } = await sent(turns(45));
    const kept = context.entries.slice(cutUnsentImages(context.entries));
    expect(kept.filter(({ message }) => message.role === "user")).toHaveLength(images.length);
  });
});
