version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
  settings:
    # The import rules of docs/architecture.md. Tests may import anything.
    depguard:
      rules:
        policy:
          files: ["**/approvals/policy/*.go", "!$test"]
          deny:
            - {pkg: github.com/gatepost-bot/gatepost, desc: policy is pure and imports nothing of ours}
            - {pkg: net, desc: policy is pure}
        approvals:
          files: ["**/approvals/*.go", "!$test"]
          deny:
            - {pkg: net/http, desc: the core knows no HTTP}
            - {pkg: github.com/gatepost-bot/gatepost/agent, desc: the core knows none of its callers}
            - {pkg: github.com/gatepost-bot/gatepost/blocks, desc: the core knows no Slack}
            - {pkg: github.com/gatepost-bot/gatepost/bot, desc: the core knows no Slack}
            - {pkg: github.com/gatepost-bot/gatepost/internal/config, desc: the core is given its Settings}
            - {pkg: github.com/gatepost-bot/gatepost/internal/tools, desc: the core is given its Servers}
        blocks:
          files: ["**/blocks/**", "!$test"]
          list-mode: lax
          allow: [github.com/gatepost-bot/gatepost/approvals, github.com/gatepost-bot/gatepost/blocks, github.com/gatepost-bot/gatepost/internal/base/figures, github.com/gatepost-bot/gatepost/internal/base/jsonarg, github.com/gatepost-bot/gatepost/internal/base/mask]
          deny:
            - {pkg: github.com/gatepost-bot/gatepost, desc: blocks is a pure view of a request}
            - {pkg: net/http, desc: blocks sends nothing}
        agent:
          files: ["**/agent/**", "!$test"]
          deny:
            - {pkg: github.com/gatepost-bot/gatepost/blocks, desc: the host knows no Slack}
            - {pkg: github.com/gatepost-bot/gatepost/bot, desc: the host knows no Slack}
        scheduler:
          files: ["**/scheduler/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/record/jobs
            - github.com/gatepost-bot/gatepost/internal/base/pause
            - github.com/gatepost-bot/gatepost/internal/record/store
          deny:
            - {pkg: github.com/gatepost-bot/gatepost, desc: the scheduler is given its handlers}
        store:
          files: ["**/internal/record/store/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/gatepost-bot/gatepost/internal/base/jsonarg]
          deny:
            - {pkg: github.com/gatepost-bot/gatepost, desc: the store never looks inside a record}
        sdk:
          files: ["**/sdk/go/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        redis:
          files: ["!**/internal/record/store/**", "!**/audittest/**", "!**/bench/**", "!$test"]
          deny:
            - {pkg: github.com/redis/go-redis, desc: all of Redis is in internal/record/store}
        slack:
          files: ["!**/blocks/**", "!**/bot/**", "!**/internal/ops/doctor/**", "!**/internal/base/slackerr/**", "!**/internal/report/summary/**", "!$test"]
          deny:
            - {pkg: github.com/slack-go/slack, desc: blocks draws for Slack and bot talks to it}
formatters:
  enable: [gofmt, goimports]
