/** A gateway has no name, and a host can have several. This tells them apart, and is the end of the id in the logs. */
export function gatewayTag(id: string): string {
  return `#${id.slice(-6)}`;
}
