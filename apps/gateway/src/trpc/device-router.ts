import { approveDevice, grantDevice, inviteDevice, listDevices, revokeDevice } from "@muster/core";
import { byIdInput, grantDeviceInput, inviteDeviceInput, optionalPageInput } from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const deviceRouter = {
  /** Each device, with what it offers and what it may be asked. */
  list: procedure.input(optionalPageInput.prefault({})).query(({ ctx, input }) => listDevices(ctx, input)),
  /** Makes a pairing code, which works once within `limits.pairingSeconds`. */
  invite: procedure.input(inviteDeviceInput).mutation(({ ctx, input }) => inviteDevice(ctx, input)),
  /** Lets a device that has paired be used, for these commands and agents. */
  approve: procedure.input(grantDeviceInput).mutation(({ ctx, input }) => approveDevice(ctx, input)),
  /** Changes what an approved device may be asked. It refuses one that is not approved. */
  grant: procedure.input(grantDeviceInput).mutation(({ ctx, input }) => grantDevice(ctx, input)),
  /** Deletes a device and cuts it off. */
  revoke: procedure.input(byIdInput).mutation(({ ctx, input }) => revokeDevice(ctx, input)),
};
