import * as core from "@muster/core";
import * as protocol from "@muster/protocol";
import { procedure } from "./procedure.ts";

export const peopleRouters = {
  people: {
    /** Everyone, with their teams. */
    list: procedure.input(protocol.listPeopleInput.prefault({})).query(({ ctx, input }) => core.listPeople(ctx, input)),
    /** The names of people and teams, for whoever is in one. */
    directory: procedure.query(({ ctx }) => core.getDirectory(ctx)),
    /** Adds a person. */
    create: procedure.input(protocol.createPersonInput).mutation(({ ctx, input }) => core.createPerson(ctx, input)),
    /** Changes a person. What is left out stays as it is. */
    update: procedure.input(protocol.updatePersonInput).mutation(({ ctx, input }) => core.updatePerson(ctx, input)),
    /** Links a chat sender to a person, whose rights the sender then has in a direct chat. It lets nobody in. */
    link: procedure.input(protocol.linkSenderInput).mutation(({ ctx, input }) => core.linkSender(ctx, input)),
    /** Undoes a link, and cancels the sender's open work. */
    unlink: procedure.input(protocol.unlinkSenderInput).mutation(({ ctx, input }) => core.unlinkSender(ctx, input)),
    /** Makes a link that signs a person in once, in place of any earlier one. Without single sign-on, a person can make their own. */
    invite: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.invitePerson(ctx, input)),
    /** A person's browsers, and any link that they have not used. A person can list their own. */
    signIns: procedure.input(protocol.listSignInsInput).query(({ ctx, input }) => core.listSignIns(ctx, input)),
    /** Ends a sign-in or, without `id`, all but the caller's own. A person can end their own. */
    endSignIn: procedure.input(protocol.endSignInInput).mutation(({ ctx, input }) => core.endSignIns(ctx, input)),
    /** What leaving would end. */
    holdings: procedure.input(protocol.byIdInput).query(({ ctx, input }) => core.getHoldings(ctx, input)),
    /** Ends a person's sign-ins, keys and open work, for good. Nobody can use it on themselves. */
    leave: procedure.input(protocol.leaveInput).mutation(({ ctx, input }) => core.leavePerson(ctx, input)),
    /** Orders the erasure of someone who has left. It answers `under_way` at once. */
    erase: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.erasePerson(ctx, input)),
    /** Each erasure, with its status. */
    erasures: procedure
      .input(protocol.listErasuresInput.prefault({}))
      .query(({ ctx, input }) => core.listErasures(ctx, input)),
  },
  teams: {
    /** Every team, with its people. */
    list: procedure.input(protocol.recordPageInput.prefault({})).query(({ ctx, input }) => core.listTeams(ctx, input)),
    /** Makes a team. */
    create: procedure.input(protocol.createTeamInput).mutation(({ ctx, input }) => core.createTeam(ctx, input)),
    /** Changes a team. What is left out stays as it is. */
    update: procedure.input(protocol.updateTeamInput).mutation(({ ctx, input }) => core.updateTeam(ctx, input)),
    /** Removes a team. Its people lose its agents, and keep their sessions. */
    remove: procedure.input(protocol.byIdInput).mutation(({ ctx, input }) => core.removeTeam(ctx, input)),
    /**
     * Puts a person in a team, changes their role, or takes them out. `baseRevision` is the role that was read, or
     * `none`.
     */
    setMember: procedure.input(protocol.setMemberInput).mutation(({ ctx, input }) => core.setMember(ctx, input)),
  },
};
