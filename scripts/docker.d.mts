export function findEngine(host: string | undefined): { busybox: string; dockerd: string; missing: string };
export function findCompose(): string | null;
