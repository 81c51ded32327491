export { SecretsPage as default } from "../../features/reach/secrets-page.tsx";

export const metadata = { title: "Secrets" };
