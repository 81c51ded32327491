import type { NextConfig } from "next";

const config: NextConfig = {
  output: "export",
  // `tsc -p apps/dashboard` checks the types; a build should not pay for that again.
  typescript: { ignoreBuildErrors: true },
  experimental: {
    useTypeScriptCli: true,
    // Set-up builds only when the sources change, so writing a build cache costs more than it saves.
    turbopackFileSystemCacheForBuild: false,
    // Over HTTP/1.1 a browser asks for six files at a time, so a few large chunks arrive sooner than many small ones.
    turbopackChunking: { minChunkSize: 100_000, maxMergeChunkSize: 200_000 },
  },
};

export default config;
