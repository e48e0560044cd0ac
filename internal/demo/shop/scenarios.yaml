# The buttons of the panel, in its order. In each, Riley says something to the agent, and
# the visitor is taken to the card that follows. The first is played at the start.
# Scenarios with the same sentence share a card for as long as it is open.
# The type scenario in tour.go explains the keys.

- id: approve
  title: Approve a refund
  say: refund 80 on order {order} because the teapot arrived with a cracked lid
  hint: Gatepost has looked the order up for you. Click Approve on the card. Only then does the ledger move.
  as: U0ANA
  tickedBy: {type: decided, decision: approve}

- id: edit
  title: Edit one first
  say: refund 120 on order {order} because one of the six cups was chipped
  hint: Click Edit and lower the amount. Your amount is what runs, and the agent says so in Riley's thread.
  as: U0ANA
  tickedBy: {type: edited}

- id: outsider
  title: Try it as an outsider
  say: refund 300 on order {order} because the customer no longer likes the colour
  hint: You are now Otto, from another company. Click Approve.
  as: U0OTTO
  tickedBy: {type: refused, by: U0OTTO}

- id: reject
  title: Reject it
  say: refund 300 on order {order} because the customer no longer likes the colour
  hint: As Ana, click Reject and give a reason. The agent is told why.
  as: U0ANA
  tickedBy: {type: decided, decision: reject}

- id: reminder
  title: See a reminder
  say: stop the shipment of order {order} because the address is wrong and the van is about to leave
  hint: Leave this card alone. In 4 seconds a reminder appears in its thread.
  as: U0ANA
  tickedBy: {type: reminded}

- id: expiry
  title: See it expire
  say: stop the shipment of order {order} because the address is wrong and the van is about to leave
  hint: After 12 seconds the card closes. Silence never approves.
  as: U0ANA
  tickedBy: {type: decided, decision: expire}

- id: quorum
  title: Two approvers
  say: refund 4800 on order H-7 because the hotel's whole pallet was lost at sea
  hint: A refund over $1,000 is high stakes. Approve as Fay, and then as Finn.
  as: U0FAY
  then: U0FINN

- id: escalation
  title: Escalation
  say: cancel order {order} because the customer ordered twice by mistake
  hint: Wait 6 seconds. Dee, the director, is then called in and may decide too.
  as: U0ANA
  then: U0DEE

- id: deputy
  title: A deputy
  say: rush order {order} because it is for a wedding on Saturday
  hint: This card was for Wes, who has just typed “/gatepost away until next week @ana”. Approve it as Ana, in Wes's name.
  as: U0ANA
  away: true

- id: ask-back
  title: Ask the agent why
  say: refund 95 on order {order} because the customer says that the parcel never came
  hint: Ana has asked a question under this card. Open its thread for the agent's answer, or type “approve” there, which decides nothing.
  as: U0ANA
  ask: Did you check that with the courier?

- id: batch
  title: A batch
  say: refund 15 on orders {order}, {order} and {order} because these parcels came a week late
  hint: Three calls share one card. Decide each, or click Approve all.
  as: U0ANA

- id: inbox
  title: The inbox
  say: refund 45 on order {order} because the strainer was missing
  hint: The app's Home tab lists all that you can decide, with working buttons.
  as: U0ANA
  home: true

- id: grant
  title: A grant
  say: "note on order {order}: leave it with the neighbour"
  hint: "Click “Allow similar for 1 hour”, then play this again: the next note needs no card. Revoke it in the inbox."
  as: U0ANA

- id: budget
  title: A budget
  say: refund 4 on order {order} because the gift wrap was torn
  hint: "Refunds under $5 run unasked, up to $10 a day: see the ledger. Play this three times, and the third gets a card."
  as: U0ANA

- id: review
  title: A long argument
  say: email the recall notice for order {order} because its teapot may be from a faulty batch
  hint: This email does not fit on a card, so Review takes the place of Approve.
  as: U0ANA

- id: question
  title: A question
  say: offer a replacement for order {order}
  hint: The agent asks Riley, in the thread. Pick an answer.
  as: U0RILEY

- id: task
  title: A task for you
  say: have the warehouse check order {order}
  hint: Only a person can do this. Click Done or Could not, and leave a note.
  as: U0RILEY

- id: plan
  title: A plan first
  say: make amends for order {order}
  hint: Approve the plan, or edit its amount. The refund in it still gets a card of its own.
  as: U0ANA

- id: draft
  title: A sub-agent's draft
  say: write an apology for order {order}
  hint: A second agent wrote this, and Riley cannot see it yet. Send it back for a better one, or approve it.
  as: U0ANA

- id: queued
  title: A queued call
  say: resend order {order} because the parcel went to the wrong town
  hint: "The agent has not waited: see Riley's thread. Approve, and it hears of the result."
  as: U0ANA

- id: undo
  title: Keep or undo
  say: hold order {order} because the payment looks odd
  hint: "This call has already run: see the ledger. Click Undo to run its opposite."
  as: U0ANA

- id: precondition
  title: A last check
  say: send a gift with order {order} because this is the customer's tenth teapot
  hint: Click Approve. The stock is checked just before the call, and there are no gifts left.
  as: U0ANA

- id: controls
  title: Pause, stop, rewind
  say: refund 60 on order {order} because the spout drips
  hint: Try the run's buttons. To rewind it, give a correction such as “refund 5 on order A-1”.
  as: U0RILEY
  status: true
