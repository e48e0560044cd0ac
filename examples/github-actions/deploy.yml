# A Terraform change that waits for approval in Slack, with its plan on the card.
# Copy it to .github/workflows/.
#
# The job needs no secret, if an agent's oidc admits this repository: see docs/guides/team.md.
# Otherwise set the secret GATEPOST_API_KEY. The repository needs the variables GATEPOST_URL
# and GATEPOST_REPOSITORY (owner/name of your copy of Gatepost's source). The plan is shown without
# a card of its own if gatepost.yaml has this rule:
#
#   - {tools: [shell], when: 'args.command == "terraform show tfplan"', risk: read_only}
name: Deploy

on:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write # for the OIDC token that stands for a key

jobs:
  deploy:
    runs-on: ubuntu-latest
    # The runner is busy while it waits. Keep this above the rule's timeout.
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v4

      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.GATEPOST_REPOSITORY }}
          path: .gatepost
      - uses: actions/setup-go@v5
        with:
          go-version-file: .gatepost/go.mod
          cache-dependency-path: .gatepost/go.sum
      - run: go install ./cmd/gatepost
        working-directory: .gatepost

      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false # the wrapper adds lines of its own to the output
      - run: terraform init -input=false && terraform plan -input=false -out tfplan

      # The key stays the same when the job is re-run, so a run deploys at most once.
      # Add $GITHUB_RUN_ATTEMPT to it if a re-run should ask again.
      - name: Apply once approved
        env:
          GATEPOST_URL: ${{ vars.GATEPOST_URL }}
          GATEPOST_API_KEY: ${{ secrets.GATEPOST_API_KEY }}
        run: >-
          gatepost exec --key "deploy-$GITHUB_RUN_ID"
          --reason "$GITHUB_ACTOR pushed to $GITHUB_REPOSITORY"
          --show "terraform show tfplan"
          -- terraform apply tfplan
