export { TerminalPage as default } from "../../features/account/terminal-page.tsx";

export const metadata = { title: "Sign in a terminal" };
