export { extraAuthorities, programEnv, trustEnv } from "./programs.ts";
export { proxyFor, proxySettings } from "./settings.ts";
export { hideProxyVariables, routeGrpc, setUpNetwork } from "./set-up.ts";
export { tunnelTo } from "./tunnel.ts";
