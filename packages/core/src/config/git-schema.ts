import { z } from "zod";
import { parseHostPattern } from "../kernel/network.ts";

export const hostPatterns = z.array(
  z.string().refine((host) => parseHostPattern(host) !== null, "expected a host, an address or a range"),
);

export const gitSchema = z.strictObject({
  allowedHosts: hostPatterns
    .optional()
    .describe("The private hosts from which any key that starts tasks may check out"),
});
