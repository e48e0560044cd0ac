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
    # The import rules of docs/architecture.md. Each folder may import only those of
    # our packages that it lists. Tests, and internal/testkit, may import anything.
    depguard:
      rules:
        policy:
          files: ["${base-path}/approvals/policy/**", "!$test"]
          list-mode: lax
          allow: [github.com/gatepost-bot/gatepost/approvals/policy/shell]
          deny: &ours [{pkg: github.com/gatepost-bot/gatepost, desc: "docs/architecture.md says what each folder may import"}]
        request:
          files: ["${base-path}/approvals/request/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/approvals/policy
            - github.com/gatepost-bot/gatepost/internal/base
          deny: *ours
        approvals:
          files: ["${base-path}/approvals/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        blocks:
          files: ["${base-path}/blocks/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/blocks
            - github.com/gatepost-bot/gatepost/approvals/request
            - github.com/gatepost-bot/gatepost/approvals/policy
            - github.com/gatepost-bot/gatepost/internal/base
          deny: *ours
        bot:
          files: ["${base-path}/bot/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/bot
            - github.com/gatepost-bot/gatepost/agent
            - github.com/gatepost-bot/gatepost/blocks
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/scheduler/recurring
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        agent:
          files: ["${base-path}/agent/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/agent
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/scheduler/recurring
            - github.com/gatepost-bot/gatepost/internal/tools
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        scheduler:
          files: ["${base-path}/scheduler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/scheduler
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        door:
          files: ["${base-path}/internal/door/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/door
            - github.com/gatepost-bot/gatepost/agent
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/sdk/go
            - github.com/gatepost-bot/gatepost/internal/tools
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        record:
          files: ["${base-path}/internal/record/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        report:
          files: ["${base-path}/internal/report/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/report
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/blocks
            - github.com/gatepost-bot/gatepost/scheduler/recurring
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        tools:
          files: ["${base-path}/internal/tools/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/tools
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        config:
          files: ["${base-path}/internal/config/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/approvals/policy
            - github.com/gatepost-bot/gatepost/internal/config
            - github.com/gatepost-bot/gatepost/internal/base
          deny: *ours
        server:
          files: ["${base-path}/internal/server/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/server
            - github.com/gatepost-bot/gatepost/agent
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/blocks
            - github.com/gatepost-bot/gatepost/bot
            - github.com/gatepost-bot/gatepost/scheduler
            - github.com/gatepost-bot/gatepost/internal/door
            - github.com/gatepost-bot/gatepost/internal/report
            - github.com/gatepost-bot/gatepost/internal/tools
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        ops:
          files: ["${base-path}/internal/ops/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/ops
            - github.com/gatepost-bot/gatepost/internal/server
            - github.com/gatepost-bot/gatepost/agent
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/blocks
            - github.com/gatepost-bot/gatepost/bot
            - github.com/gatepost-bot/gatepost/deploy
            - github.com/gatepost-bot/gatepost/internal/door
            - github.com/gatepost-bot/gatepost/internal/tools
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        demo:
          files: ["${base-path}/internal/demo/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/demo
            - github.com/gatepost-bot/gatepost/internal/server
            - github.com/gatepost-bot/gatepost/approvals
            - github.com/gatepost-bot/gatepost/blocks
            - github.com/gatepost-bot/gatepost/internal/record
            - github.com/gatepost-bot/gatepost/internal/base
            - github.com/gatepost-bot/gatepost/internal/config
          deny: *ours
        base:
          files: ["${base-path}/internal/base/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/gatepost-bot/gatepost/internal/base
          deny: *ours
        no-io:
          files: ["${base-path}/approvals/policy/**", "${base-path}/approvals/request/**", "${base-path}/blocks/**", "!$test"]
          deny:
            - {pkg: net/http, desc: this package does no I/O}
            - {pkg: os, desc: this package does no I/O}
            - {pkg: context, desc: this package does no I/O}
        no-http:
          files: ["${base-path}/approvals/**", "!$test"]
          deny: [{pkg: net/http, desc: the core knows no HTTP}]
        sdk:
          files: ["**/sdk/go/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        redis:
          files: ["!**/internal/record/store/**", "!**/internal/testkit/**", "!**/bench/**", "!$test"]
          deny:
            - {pkg: github.com/redis/go-redis, desc: all of Redis is in internal/record/store}
        sql:
          files: ["!**/internal/record/database/**", "!**/internal/testkit/**", "!**/bench/**", "!$test"]
          deny:
            - {pkg: database/sql, desc: all of SQL is in internal/record/database}
        slack:
          files: ["!**/blocks/**", "!**/bot/**", "!**/internal/ops/doctor/**", "!**/internal/base/slackerr/**", "!**/internal/report/summary/**", "!$test"]
          deny:
            - {pkg: github.com/slack-go/slack, desc: blocks draws for Slack and bot talks to it}
formatters:
  enable: [gofmt, goimports]
