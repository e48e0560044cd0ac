# What the scripted model understands. The type intent in model.go explains the keys.

intents:
  - sentence: refund {amount} (?:on|for|to) {orders}
    tool: refund
    args: '{"order":"{order}","amount":{amount},"method":"card"}'
  - sentence: stop (?:the )?shipments? (?:of|for) {orders}
    tool: stop_shipment
    args: &order '{"order":"{order}"}'
  - sentence: cancel {orders}
    tool: cancel_order
    args: *order
  - sentence: "note on {orders}: {note}"
    tool: add_note
    args: '{"order":"{order}","note":{note}}'
  - sentence: email the recall notice (?:for|to) {orders}
    tool: email_customer
    args: '{"order":"{order}","to":"customer@example.com","subject":"Please check your teapot","body":{notice}}'
  - sentence: resend {orders}
    tool: resend_order
    args: *order
  - sentence: rush {orders}
    tool: send_express
    args: *order
  - sentence: hold {orders}
    tool: hold_order
    args: *order
  - sentence: send a gift with {orders}
    tool: send_gift
    args: *order
  - sentence: (?:what is |what's |show )?(?:the |our )?(?:balance|ledger)
    tool: list_ledger
    args: "{}"

  - sentence: offer a replacement for {order}
    delegates: true
    tool: ask_human
    args: '{"question": "Which teapot shall I offer for order {order}?", "choices": ["The blue one", "The green one"]}'
  - sentence: have the warehouse check {order}
    delegates: true
    tool: request_task
    args: '{"task": "Look on the returns shelf for the parcel of order {order}."}'
  - sentence: make amends for {order}
    delegates: true
    tool: propose_plan
    args: '{"steps": ["Refund $20 on order {order}", "Say how that went"]}'
  - sentence: write an apology for {order}
    delegates: true
    tool: writer-agent
    args: '{"task": "Apologise for order {order}"}'

# The answer to any other sentence.
help: |-
  I am a scripted model, and understand only sentences like these:
  - refund 80 on order A-1042 because it arrived cracked
  - refund 12.50 on orders A-1, A-2 and A-3
  - stop the shipment of order A-1042
  - cancel order A-1042
  - note on order A-1042: leave it with the neighbour
  - email the recall notice for order A-1042
  - offer a replacement for order A-1042
  - have the warehouse check order A-1042
  - make amends for order A-1042
  - write an apology for order A-1042
  - resend order A-1042
  - rush order A-1042
  - hold order A-1042
  - send a gift with order A-1042
  - what is the balance?

# The recall notice, which is too long for a card.
notice: |-
  Dear customer,

  The handle of some of our teapots can work loose. Please look under yours for its batch number, and stop using it if that is listed here.

  Batch 7100: blue, 2 cups
  Batch 7107: green, 4 cups
  Batch 7114: white, 6 cups
  Batch 7121: red, 2 cups
  Batch 7128: blue, 4 cups
  Batch 7135: green, 6 cups
  Batch 7142: white, 2 cups
  Batch 7149: red, 4 cups
  Batch 7156: blue, 6 cups
  Batch 7163: green, 2 cups
  Batch 7170: white, 4 cups
  Batch 7177: red, 6 cups
  Batch 7184: blue, 2 cups
  Batch 7191: green, 4 cups
  Batch 7198: white, 6 cups
  Batch 7205: red, 2 cups
  Batch 7212: blue, 4 cups
  Batch 7219: green, 6 cups
  Batch 7226: white, 2 cups
  Batch 7233: red, 4 cups
  Batch 7240: blue, 6 cups
  Batch 7247: green, 2 cups
  Batch 7254: white, 4 cups
  Batch 7261: red, 6 cups
  Batch 7268: blue, 2 cups
  Batch 7275: green, 4 cups
  Batch 7282: white, 6 cups
  Batch 7289: red, 2 cups
  Batch 7296: blue, 4 cups
  Batch 7303: green, 6 cups
  Batch 7310: white, 2 cups
  Batch 7317: red, 4 cups
  Batch 7324: blue, 6 cups
  Batch 7331: green, 2 cups
  Batch 7338: white, 4 cups
  Batch 7345: red, 6 cups
  Batch 7352: blue, 2 cups
  Batch 7359: green, 4 cups
  Batch 7366: white, 6 cups
  Batch 7373: red, 2 cups

  We will send a new one, and a year of free tea.

  Acme Teapots
