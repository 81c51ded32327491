on: pull_request
jobs:
  review:
    runs-on: ubuntu-latest
    env: { MUSTER_URL: "${{ vars.MUSTER_URL }}", MUSTER_KEY: "${{ secrets.MUSTER_KEY }}" }
    steps:
      - { uses: actions/setup-node@v4, with: { node-version: 24 } }
      - run: npm install --global "${{ vars.MUSTER_PACKAGE }}"
      - run: >-
          muster run "Review how this differs from origin/$GITHUB_BASE_REF. Write your report to outputs/review.md."
          --git "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git" --ref "$GITHUB_REF" --git-secret GIT_TOKEN --out review
          --schema '{"type":"object","properties":{"approve":{"type":"boolean"}},"required":["approve"]}' --expect approve=true
      - { if: always(), run: cat review/outputs/review.md >> "$GITHUB_STEP_SUMMARY" }
