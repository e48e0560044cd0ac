# yaml-language-server: $schema=../../deploy/gatepost.schema.json
# A coding agent in a checkout, with the tools read_file and write_file ({"path"})
# and shell ({"command"}). The people are fictional. A rule sees a path as text,
# not where a link leads, so confine the tools to the checkout as well.

groups:
  developers: [ravi@example.com, greta@example.com]
  maintainers: [olu@example.com, petra@example.com]

defaults:
  channel: "#agent-approvals"
  approvers: [developers, maintainers]
  timeout: 1h
  notify: dm

rules:
  - name: no secrets
    tools: [read_file, write_file]
    when: args.path.matches(r"(?i)(^|/)\.env|\.(pem|key)$")
    action: deny

  # A relative path in which no part starts with a dot: no "..", ".git" or ".github".
  - name: read the checkout
    tools: [read_file]
    when: &plain-path args.path.matches(r"^\w[\w.-]*(/\w[\w.-]*)*$")
    risk: read_only

  - name: write the checkout
    tools: [write_file]
    when: *plain-path
    risk: soft_write
    title: "Write {{args.path}}"
    grant_for: 1h

  # A command that argv cannot read, such as `make && git push`, lands here too.
  - name: publishing
    tools: [shell]
    when: argv(args.command).exists(word, word in ["push", "publish"])
    risk: high_stakes
    title: "Run {{args.command}}"
    approvers: [maintainers]

  # Whole commands, since a flag such as --output would make one of these write.
  - name: look at git
    tools: [shell]
    when: >-
      argv(args.command) in [["git", "status"], ["git", "diff"], ["git", "log", "--oneline"]]
    risk: read_only

  - name: other commands
    tools: [shell]
    risk: irreversible
    title: "Run {{args.command}}"
