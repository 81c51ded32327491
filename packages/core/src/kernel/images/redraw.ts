// The only user of sharp, which decodes in threads of its own.
import { type ContentBlock, type ImageBlock, textContent } from "@muster/protocol";
import sharp, { type Metadata, type Sharp } from "sharp";
import { leftOut, notice } from "./notes.ts";

/** Anthropic's limit in a request with over 20 images, and about where the other providers scale down. */
const LONGEST_EDGE = 2000;
/** Past this an image is encoded anew, so that a request holds more of them. */
const LIGHT_BYTES = 1_000_000;
/** An image this many times as long as it is broad is cut into parts, since its text would not survive scaling. */
const STRIP_RATIO = 2.5;
const PART_EDGE = 1500;
/** So that a line of text that a cut runs through is whole in one of the parts. */
const PART_OVERLAP = 50;
const MAX_PIXELS = 50_000_000;
/** A baseline JPEG is scaled as it is read, and never held whole. */
const MAX_JPEG_PIXELS = 210_000_000;
/** Scaling holds many whole rows at once. */
const MAX_EDGE = 65_535;
const TIMEOUT = { seconds: 30 };

sharp.cache(false);
sharp.concurrency(1);
// Not SVG, whose drawing has no bound in time, nor formats that nobody sends a model.
sharp.block({ operation: ["VipsForeignLoad"] });
sharp.unblock({
  operation: ["Jpeg", "Png", "Webp", "Nsgif", "Tiff", "Heif"].map((name) => `VipsForeignLoad${name}Buffer`),
});

/** The media type of an image that is right as it is, or else what takes its place. */
export type Verdict = string | ContentBlock[];

/** Gives PNG and JPEG only: Gemini takes no GIF, and llama.cpp no WebP. */
export async function redraw(bytes: Buffer, maxParts: number): Promise<Verdict> {
  const header = await headerOf(bytes).catch(() => null);
  if (!header) return leftOut("it is damaged, or not a PNG, JPEG, GIF, WebP, AVIF or TIFF image");
  if (header.compression === "hevc") return leftOut("HEIC images cannot be read, so send it as a JPEG");
  const { format, width, height, isProgressive } = header;
  const limit = format === "jpeg" && !isProgressive ? MAX_JPEG_PIXELS : MAX_PIXELS;
  if (width * height > limit) return leftOut(`at ${width}×${height} it is over ${limit / 1e6} megapixels`);
  if (Math.max(width, height) > MAX_EDGE) return leftOut(`at ${width}×${height} it is over ${MAX_EDGE} pixels long`);
  if (isPlain(header) && bytes.length <= LIGHT_BYTES && (await isFlawless(bytes))) return `image/${format}`;
  return drawAnew(bytes, header, maxParts).catch(() => leftOut("it is damaged or cut off"));
}

async function headerOf(bytes: Buffer): Promise<Metadata> {
  return sharp(bytes, { limitInputPixels: false }).metadata();
}

function isPlain({ format, width, height, space, orientation = 1 }: Metadata): boolean {
  const fits = Math.max(width, height) <= LONGEST_EDGE && orientation === 1;
  return fits && (format === "png" || format === "jpeg") && (space === "srgb" || space === "b-w");
}

function isFlawless(bytes: Buffer): Promise<boolean> {
  return sharp(bytes)
    .timeout(TIMEOUT)
    .raw()
    .toBuffer()
    .then(
      () => true,
      () => false,
    );
}

async function drawAnew(bytes: Buffer, header: Metadata, maxParts: number): Promise<ContentBlock[]> {
  const { width, height } = header.autoOrient;
  const [long, short] = [Math.max(width, height), Math.min(width, height)];
  const isStrip = long > LONGEST_EDGE && long > short * STRIP_RATIO && maxParts > 1;
  const longest = isStrip ? maxParts * (PART_EDGE - PART_OVERLAP) + PART_OVERLAP : LONGEST_EDGE;
  const scale = Math.min(1, longest / long, isStrip ? PART_EDGE / short : 1);
  const scaled = (length: number): number => Math.max(1, Math.round(length * scale));
  // Cameras write JPEGs with small flaws that every viewer forgives.
  const { data, info } = await sharp(bytes, { autoOrient: true, failOn: "truncated", limitInputPixels: false })
    .timeout(TIMEOUT)
    .resize(scaled(width), scaled(height), { fit: "fill" })
    .flatten({ background: "white" })
    .toColourspace("srgb")
    .raw({ depth: "uchar" })
    .toBuffer({ resolveWithObject: true });

  const count = isStrip ? Math.ceil((scaled(long) - PART_OVERLAP) / (PART_EDGE - PART_OVERLAP)) : 1;
  const length = Math.ceil((scaled(long) + (count - 1) * PART_OVERLAP) / count);
  const raw = { width: info.width, height: info.height, channels: info.channels };
  const parts: ImageBlock[] = [];
  for (let index = 0; index < count; index++) {
    const start = Math.min(index * (length - PART_OVERLAP), scaled(long) - length);
    const region =
      height > width
        ? { left: 0, top: start, width: raw.width, height: length }
        : { left: start, top: 0, width: length, height: raw.height };
    parts.push(await encode(() => sharp(data, { raw }).extract(region), header.format === "jpeg"));
  }

  const changes = [
    ...(scale < 1 ? [`scaled to ${raw.width}×${raw.height}`] : []),
    ...(count > 1 ? [`in ${count} overlapping parts, from ${height > width ? "top to bottom" : "left to right"}`] : []),
  ];
  const { pages = 1 } = header;
  return [
    ...(pages > 1 ? notice(`Only the first of an image's ${pages} frames or pages is shown to the model.`) : []),
    ...(changes.length > 0 ? textContent(`[An image of ${width}×${height} follows, ${changes.join(", ")}.]`) : []),
    ...parts,
  ];
}

/** PNG keeps small text sharp, so it is the first choice for what was not a photo. */
async function encode(open: () => Sharp, isPhoto: boolean): Promise<ImageBlock> {
  const png = isPhoto ? null : await open().png().toBuffer();
  if (png && png.length <= LIGHT_BYTES) return { type: "image", mimeType: "image/png", data: png.toString("base64") };
  const jpeg = await open().jpeg({ quality: 80 }).toBuffer();
  return { type: "image", mimeType: "image/jpeg", data: jpeg.toString("base64") };
}
