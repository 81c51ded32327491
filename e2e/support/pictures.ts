import sharp, { type Sharp } from "sharp";

export function flat(width: number, height: number, background = "teal"): Sharp {
  return sharp({ create: { width, height, channels: 3, background } });
}

/** Red, then blue. */
export async function animatedGif(): Promise<Buffer> {
  const frames = await Promise.all(["red", "blue"].map((colour) => flat(8, 8, colour).png().toBuffer()));
  return sharp(frames, { join: { animated: true } })
    .gif()
    .toBuffer();
}
