# yaml-language-server: $schema=../../deploy/gatepost.schema.json
# A support agent that looks up orders and refunds them. The people are fictional.

groups:
  support: [sam@example.com, noor@example.com]
  finance: [ada@example.com, kofi@example.com, mei@example.com]
  directors: [lena@example.com]

defaults:
  channel: "#support-approvals"
  approvers: [support]
  timeout: 4h
  remind: [15m, 1h]
  redact: [card.number]
  working_hours: {zone: Europe/Berlin, days: mon-fri, from: "09:00", to: "17:30"}

# Budgets need GATEPOST_DATABASE_URL.
budgets:
  refunds a day: {limit: 500, sum: args.amount, window: 1d}
  refunds an order: {limit: 1, by: args.order_id, window: 30d}

rules:
  - name: lookups
    tools: ["get_*", "list_*"]
    risk: read_only

  # An amount that is missing, or sent as text, might be large: it lands here too.
  - name: large refunds
    tools: [refund]
    when: args.amount > 1000
    risk: high_stakes
    title: "Refund {{args.amount}} on order {{args.order_id}}"
    channel: "#finance-approvals"
    approvers: [finance]
    quorum: 2
    editable: [amount]
    require_reason: true
    on_timeout: escalate
    escalate: [{approvers: [directors], timeout: 2h}]

  # Once either budget is spent, the next rule asks support.
  - name: small refunds
    tools: [refund]
    when: args.amount < 50
    risk: irreversible
    action: allow
    within: [refunds a day, refunds an order]

  - name: refunds
    tools: [refund]
    risk: irreversible
    title: "Refund {{args.amount}} on order {{args.order_id}}"
    editable: [amount]

  - name: order notes
    tools: [add_note]
    risk: soft_write
    grant_for: 1h

  - name: no deleting customers
    tools: [delete_customer]
    action: deny
    message: Ask the customer to close the account themselves.

admins: [directors]

digest:
  cron: "0 9 * * mon-fri"
  zone: Europe/Berlin
