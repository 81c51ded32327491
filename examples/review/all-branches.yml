on: workflow_dispatch
jobs:
  review:
    runs-on: ubuntu-latest
    env: { MUSTER_URL: "${{ vars.MUSTER_URL }}", MUSTER_KEY: "${{ secrets.MUSTER_KEY }}", GIT_SECRET: GIT_TOKEN }
    steps:
      - uses: actions/checkout@v4
      - { uses: actions/setup-node@v4, with: { node-version: 24 } }
      - run: npm ci
      - run: git ls-remote --heads origin | cut -d/ -f3- | grep -vx main | xargs -rd '\n' node review-branches.ts "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - { if: always(), uses: actions/upload-artifact@v4, with: { path: reviews } }
