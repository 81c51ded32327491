export { JoinPage as default } from "../../features/gateway/join-page.tsx";

export const metadata = { title: "Invitation" };
