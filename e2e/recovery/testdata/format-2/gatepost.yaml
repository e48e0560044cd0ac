defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN], on_timeout: hold, lease: 1h}
admins: [U0DOT]
retention: {decided: 36500d, allowed: 36500d, transcripts: 36500d}
digest: {cron: "0 9 29 2 *"}
report: {cron: "0 9 29 2 *"}
budgets: {credits: {limit: 1, window: 365d}}
rules:
  - {name: lookups, tools: get_order, risk: read_only}
  - {name: wires, tools: wire, quorum: 2, redact: [account], notify: dm, risk: high_stakes}
  - {name: tags, tools: tag, grant_for: 30s}
  - {name: instant, tools: instant, timeout: 1s, on_timeout: reject}
  - {name: hasty, tools: hasty, valid_for: 1s}
  - {name: silent, tools: silent, lease: 1s}
  - {name: fleeting, tools: fleeting, timeout: 30s, on_timeout: reject, valid_for: 30s, lease: 30s}
  - {name: credits, tools: credit, action: allow, within: [credits]}
  - name: parcels
    tools: reship
    preview: {server: shop, tool: get_parcel, read_only: true, args: {id: "{{args.parcel}}"}, title: The parcel}
  - name: labels
    tools: add_label
    risk: soft_write
    action: review
    undo: {server: shop, tool: remove_label, args: {order: "{{args.order}}"}}
servers:
  shop: {url: "${SHOP_URL}"}
agents:
  helper:
    model: {provider: openai, name: scripted, base_url: "${MODEL_URL}"}
    instructions: Be brief.
    servers: [shop]
    users: [U0CY]
    schedules: [{cron: "0 9 29 2 *", input: Say hello.}]
  billing:
    users: [U0DOT]
    webhook: {url: "${WEBHOOK_URL}", secret: "${WEBHOOK_SECRET}"}
