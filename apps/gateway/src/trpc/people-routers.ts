import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const peopleRouters = {
  people: {
    list: procedure.input(protocol.listPeopleInput.prefault({})).query(({ ctx, input }) => core.listPeople(ctx, input)),
    directory: procedure.query(({ ctx }) => core.getDirectory(ctx)),
    create: procedure.input(protocol.createPersonInput).mutation(({ ctx, input }) => core.createPerson(ctx, input)),
    update: procedure.input(protocol.updatePersonInput).mutation(({ ctx, input }) => core.updatePerson(ctx, input)),
    link: procedure.input(protocol.linkSenderInput).mutation(({ ctx, input }) => core.linkSender(ctx, input)),
    unlink: procedure.input(protocol.unlinkSenderInput).mutation(({ ctx, input }) => core.unlinkSender(ctx, input)),
    invite: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.invitePerson(ctx, input)),
    signIns: procedure.input(protocol.byIdInput).query(({ ctx, input }) => core.listSignIns(ctx, input)),
    endSignIn: procedure.input(protocol.endSignInInput).mutation(({ ctx, input }) => core.endSignIns(ctx, input)),
    holdings: procedure.input(protocol.byIdInput).query(({ ctx, input }) => core.getHoldings(ctx, input)),
    leave: procedure.input(protocol.leaveInput).mutation(({ ctx, input }) => core.leavePerson(ctx, input)),
    erase: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.erasePerson(ctx, input)),
    erasures: procedure
      .input(protocol.listErasuresInput.prefault({}))
      .query(({ ctx, input }) => core.listErasures(ctx, input)),
  },
  teams: {
    list: procedure.input(protocol.recordPageInput.prefault({})).query(({ ctx, input }) => core.listTeams(ctx, input)),
    create: procedure.input(protocol.createTeamInput).mutation(({ ctx, input }) => core.createTeam(ctx, input)),
    update: procedure.input(protocol.updateTeamInput).mutation(({ ctx, input }) => core.updateTeam(ctx, input)),
    remove: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.removeTeam(ctx, input)),
    setMember: procedure.input(protocol.setMemberInput).mutation(({ ctx, input }) => core.setMember(ctx, input)),
  },
};
