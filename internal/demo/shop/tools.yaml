# The tools of the shop's MCP server. A tool requires each argument that it takes.
# One with "records" only writes those words and the order in the ledger.

tools:
  - name: refund
    description: Pays money back to a customer.
    takes: [order, amount, method]
  - name: get_order
    description: Tells what was bought and paid, and what has been refunded.
    takes: [order]
  - name: list_ledger
    description: Tells the shop's balance.
  - name: stop_shipment
    description: Keeps a parcel from leaving.
    takes: [order]
    records: Stopped the shipment of
  - name: cancel_order
    description: Cancels an order.
    takes: [order]
    records: Cancelled
  - name: add_note
    description: Adds a note to an order.
    takes: [order, note]
    records: Added a note to
  - name: email_customer
    description: Writes to an order's customer.
    takes: [order, to, subject, body]
    records: Emailed the customer of
  - name: resend_order
    description: Sends an order's parcel again.
    takes: [order]
    records: Sent a new parcel for
  - name: send_express
    description: Sends an order's parcel by the dearer, faster carrier.
    takes: [order]
    records: Sent by express
  - name: hold_order
    description: Keeps an order from being packed.
    takes: [order]
    records: Put a hold on
  - name: release_order
    description: Lifts a hold.
    takes: [order]
    records: Lifted the hold on
  - name: send_gift
    description: Adds a tea cosy to an order.
    takes: [order]
    records: Added a gift to
  - name: list_stock
    description: Tells how many gifts are left.

arguments:
  order: '{"title": "Order", "type": "string", "pattern": "^[A-Z]-[0-9]{1,8}$", "description": "Like A-1042."}'
  amount: '{"title": "Amount", "type": "number", "exclusiveMinimum": 0, "description": "In dollars."}'
  method: '{"title": "Method", "type": "string", "enum": ["card", "store credit"]}'
  note: '{"title": "Note", "type": "string", "minLength": 1}'
  to: '{"title": "To", "type": "string", "minLength": 1}'
  subject: '{"title": "Subject", "type": "string", "minLength": 1}'
  body: '{"title": "Body", "type": "string", "minLength": 1}'
