# yaml-language-server: $schema=../../deploy/gatepost.schema.json
# A coding agent in a checkout, with the tools read_file and write_file ({"path"})
# and shell ({"command"}). It sends context.cwd and context.project with each call.
# The people are fictional. A rule sees only words, not where a link leads or what a
# test does, so run the agent in a sandbox as well.

groups:
  developers: [ravi@example.com, greta@example.com]
  maintainers: [olu@example.com, petra@example.com]

defaults:
  channel: "#agent-approvals"
  approvers: [developers, maintainers]
  timeout: 1h
  notify: dm

programs:
  local: ["mise run"]
  publish: ["mise run release"]

rules:
  - name: no secrets
    tools: [read_file, write_file]
    when: '"secret" in read_effects(args.path)'
    action: deny

  - name: read the checkout
    tools: [read_file]
    when: inside(args.path, context.project)
    risk: read_only

  - name: write the checkout
    tools: [write_file]
    when: edit_effects(args.path) == ["local"]
    risk: soft_write
    title: "Write {{args.path}}"
    grant_for: 1h

  # A line whose commands cannot all be read, such as `curl … | sh`, is denied too.
  - name: no forced pushes
    tools: [shell]
    when: commands(args.command).exists(c, c[0] == "git" && "push" in c && ("--force" in c || "-f" in c))
    action: deny

  - name: publishing
    tools: [shell]
    when: '"publish" in effects(args.command)'
    risk: high_stakes
    title: "Run {{args.command}}"
    approvers: [maintainers]

  - name: routine commands
    tools: [shell]
    when: effects(args.command).all(e, e in ["read", "local", "network"])
    risk: soft_write
    action: allow

  - name: other commands
    tools: [shell]
    risk: irreversible
    title: "Run {{args.command}}"
