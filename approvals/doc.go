// Package approvals is the gate itself: requests, their state machine, and the
// service that applies it. It knows neither Slack nor HTTP.
//
//	pending ─► approved ─► running ─► succeeded | failed
//	   │          │           └─► unknown ─► succeeded | failed | approved (a person says retry)
//	   │          ├─► released (to a caller that cannot heartbeat; a result may still follow)
//	   │          └─► lapsed | cancelled
//	   └─► rejected | responded | expired | cancelled
//
// Every change is a transition: a function of the request, a command, Redis's
// time, today's policy and what the [Directory] says of people. It writes
// nothing itself. The [Service] commits its new state, audit rows and owed jobs
// together, provided that the request has not changed meanwhile and no deadline
// has passed; otherwise it reads the request and runs the transition again. So
// of any number of racing clicks or claims, on any replicas, exactly one wins.
//
// Each transition first applies the deadlines that have passed. A late
// scheduler therefore delays a message, but never lengthens a deadline.
//
// Questions, tasks, plans and outputs are requests under reserved tool names,
// and the review of a call that ran at once is a request to make its undo. The
// service calls a tool only for an undo or a precondition, through [Servers].
package approvals
