// A seccomp filter, for the ways to the host that no namespace closes.
import { constants } from "node:os";

interface Calls {
  audit: number;
  /** The kernel's key rings: add_key, request_key and keyctl. */
  keys: number[];
  socket: number;
  /** The calls that give a file a mode, each with the place of that argument. */
  modes: Record<number, number>;
}

const CALLS: Partial<Record<string, Calls>> = {
  x64: {
    audit: 0xc000003e,
    keys: [248, 249, 250],
    socket: 41,
    modes: { 2: 2, 85: 1, 90: 1, 91: 1, 133: 1, 257: 3, 259: 2, 268: 2, 452: 2 },
  },
  arm64: { audit: 0xc00000b7, keys: [217, 218, 219], socket: 198, modes: { 33: 2, 52: 1, 53: 2, 56: 3, 452: 2 } },
};
/** Both take their arguments in memory, where a filter cannot look. Programs do without them. */
const [IO_URING_SETUP, OPENAT2] = [425, 437];
/** It reaches a virtual machine's host from any network namespace. */
const AF_VSOCK = 40;
const X32_CALL = 0x40000000;
const SET_ID = 0o6000;

const [LOAD, IF_EQUAL, IF_ANY_BIT, RETURN] = [0x20, 0x15, 0x45, 0x06];
const [NUMBER, ARCHITECTURE, ARGUMENTS] = [0, 4, 16];
type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, value: number];

const load = (offset: number): Instruction => [LOAD, 0, 0, offset];
const fail = (errno: number): Instruction => [RETURN, 0, 0, 0x50000 | errno];
const ALLOW: Instruction = [RETURN, 0, 0, 0x7fff0000];
const [ABSENT, REFUSED] = [fail(constants.errno.ENOSYS), fail(constants.errno.EPERM)];

function when(test: number, value: number, ...then: Instruction[]): Instruction[] {
  return [[test, 0, then.length, value], ...then];
}

function refuseArgument(call: number, place: number, test: number, value: number): Instruction[] {
  return when(IF_EQUAL, call, load(ARGUMENTS + 8 * place), ...when(test, value, REFUSED), ALLOW);
}

/** `asRoot` also refuses set-id bits: such a file in the workspace would make any user of the host root. */
export function systemCallFilter(asRoot: boolean): Buffer {
  const calls = CALLS[process.arch];
  if (!calls) throw new Error(`there is no filter of system calls for ${process.arch}`);
  const program: Instruction[] = [
    load(ARCHITECTURE),
    [IF_EQUAL, 1, 0, calls.audit],
    ABSENT,
    load(NUMBER),
    ...when(IF_ANY_BIT, X32_CALL, ABSENT),
    ...[...calls.keys, IO_URING_SETUP, ...(asRoot ? [OPENAT2] : [])].flatMap((call) => when(IF_EQUAL, call, ABSENT)),
    ...refuseArgument(calls.socket, 0, IF_EQUAL, AF_VSOCK),
    ...Object.entries(asRoot ? calls.modes : {}).flatMap(([call, at]) => refuseArgument(+call, at, IF_ANY_BIT, SET_ID)),
    ALLOW,
  ];
  const bytes = Buffer.alloc(8 * program.length);
  program.forEach(([code, ifTrue, ifFalse, value], at) => {
    bytes.writeUInt16LE(code, 8 * at);
    bytes.set([ifTrue, ifFalse], 8 * at + 2);
    bytes.writeUInt32LE(value, 8 * at + 4);
  });
  return bytes;
}
