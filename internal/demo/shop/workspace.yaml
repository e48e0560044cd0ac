# The shop's Slack workspace. The visitor starts as the first person.

users:
  - {id: U0ANA, name: ana, realname: Ana Approver, title: support, email: ana@example.com}
  - {id: U0FAY, name: fay, realname: Fay Finance, title: finance, email: fay@example.com}
  - {id: U0FINN, name: finn, realname: Finn Finance, title: finance, email: finn@example.com}
  - {id: U0DEE, name: dee, realname: Dee Director, title: admin, email: dee@example.com}
  - {id: U0WES, name: wes, realname: Wes Warehouse, title: warehouse, email: wes@example.com}
  - {id: U0RILEY, name: riley, realname: Riley Requester, title: approves nothing, email: riley@example.com}
  - {id: U0OTTO, name: otto, realname: Otto Outsider, title: another company, kind: outsider}

group: {id: S0SUPPORT, handle: support-leads, members: [U0ANA]}

channels:
  - {id: C0SUPPORT, name: support, topic: "Try: @gatepost refund 80 on order A-1042"}
  - {id: C0FINANCE, name: finance, topic: "A refund over $1,000 needs two people"}
