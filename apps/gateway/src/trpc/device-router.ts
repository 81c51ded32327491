import { approveDevice, grantDevice, inviteDevice, listDevices, revokeDevice } from "@muster/core";
import { byIdInput, grantDeviceInput, inviteDeviceInput, optionalPageInput } from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const deviceRouter = {
  list: procedure.input(optionalPageInput.prefault({})).query(({ ctx, input }) => listDevices(ctx, input)),
  invite: procedure.input(inviteDeviceInput).mutation(({ ctx, input }) => inviteDevice(ctx, input)),
  approve: procedure.input(grantDeviceInput).mutation(({ ctx, input }) => approveDevice(ctx, input)),
  grant: procedure.input(grantDeviceInput).mutation(({ ctx, input }) => grantDevice(ctx, input)),
  revoke: procedure.input(byIdInput).mutation(({ ctx, input }) => revokeDevice(ctx, input)),
};
