const https = (...hosts: string[]): string[] => hosts.map((host) => `${host}:443`);

const REGISTRIES = {
  "@npm": https("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"),
  "@pypi": https("pypi.org", "files.pythonhosted.org"),
  "@crates": https("crates.io", "index.crates.io", "static.crates.io"),
  // The proxy redirects to Cloud Storage for larger modules.
  "@go": https("proxy.golang.org", "sum.golang.org", "storage.googleapis.com"),
  "@rubygems": https("rubygems.org", "index.rubygems.org"),
  "@maven": https("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
  "@nuget": https("api.nuget.org", "globalcdn.nuget.org"),
};
const GIT_HOSTS = {
  "@github": https("github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"),
  "@gitlab": https("gitlab.com"),
  "@bitbucket": https("bitbucket.org", "api.bitbucket.org"),
  "@codeberg": https("codeberg.org"),
};

/** What a name that starts with `@` stands for in `tools.exec.allowedHosts`. */
export const HOST_PRESETS: ReadonlyMap<string, string[]> = new Map(
  Object.entries({
    ...REGISTRIES,
    "@registries": Object.values(REGISTRIES).flat(),
    ...GIT_HOSTS,
    "@git": Object.values(GIT_HOSTS).flat(),
  }),
);
