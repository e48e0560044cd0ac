# The demo's shop. Its people are fictional, and some timeouts are seconds so that you can watch them.

groups:
  support: [S0SUPPORT]
  finance: [fay@example.com, finn@example.com]

defaults:
  channel: "#support"
  approvers: [support]
  timeout: 2d

budgets:
  small refunds a day: {limit: 10, sum: args.amount, unit: dollars, window: 1d}

rules:
  - name: lookups
    tools: ["list_*", "get_*"]
    risk: read_only

  - name: large refunds
    tools: [refund]
    when: args.amount > 1000
    risk: high_stakes
    title: &refund 'Refund {{money(args.amount * 100, "USD")}} on order {{args.order}}'
    preview: &order {title: The order, server: shop, tool: get_order, args: {order: "{{args.order}}"}}
    channel: "#finance"
    approvers: [finance]
    quorum: 2

  - name: small refunds
    tools: [refund]
    when: args.amount < 5
    risk: irreversible
    action: allow
    within: [small refunds a day]

  - name: refunds
    tools: [refund]
    risk: irreversible
    title: *refund
    preview: *order

  - name: shipments
    tools: [stop_shipment]
    risk: soft_write
    title: "Stop the shipment of order {{args.order}}"
    remind: [4s]
    timeout: 12s

  - name: cancellations
    tools: [cancel_order]
    risk: irreversible
    title: "Cancel order {{args.order}}"
    timeout: 6s
    escalate: [{approvers: [U0DEE], timeout: 2d}]

  - name: express parcels
    tools: [send_express]
    risk: irreversible
    title: "Send order {{args.order}} by express"
    approvers: [wes@example.com]
    deputies: [support]

  - name: notes
    tools: [add_note]
    risk: soft_write
    title: "Add a note to order {{args.order}}"
    grant_for: 1h

  - name: emails
    tools: [email_customer]
    risk: irreversible
    title: "Email “{{args.subject}}” to {{args.to}}"

  - name: resends
    tools: [resend_order]
    risk: irreversible
    title: "Send a new parcel for order {{args.order}}"
    checkpoint: queued

  - name: holds
    tools: [hold_order]
    risk: soft_write
    title: "Put a hold on order {{args.order}}"
    action: review
    undo: {server: shop, tool: release_order, args: {order: "{{args.order}}"}}

  - name: gifts
    tools: [send_gift]
    risk: irreversible
    title: "Send a free gift with order {{args.order}}"
    precondition: {server: shop, tool: list_stock, condition: result.gifts > 0, title: a gift is still in stock}

admins: [U0DEE]

servers:
  shop:
    url: "${SHOP_URL}/mcp"
    headers: {Authorization: "Bearer ${SHOP_SECRET}"}

agents:
  refund-agent:
    model: {name: scripted, base_url: "${SHOP_URL}/v1", api_key: "${SHOP_SECRET}"}
    instructions: You look after the orders of a teapot shop.
    servers: [shop]
    users: [U0RILEY, U0DEE, support, finance]
    human_tools: [ask_human, request_task, propose_plan]
    subagents: [writer-agent]

  writer-agent:
    model: {name: scripted-writer, base_url: "${SHOP_URL}/v1", api_key: "${SHOP_SECRET}"}
    review_output: true
