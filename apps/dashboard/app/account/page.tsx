export { AccountPage as default } from "../../features/account/account-page.tsx";

export const metadata = { title: "Your account" };
