/** Said to whoever orders an erasure. */
export const NOT_ERASED = "Files that they wrote in an agent's workspace, as an operator or an admin, stay.";
