// Package agent hosts agents: it runs a model's tool loop, with every call
// passing through the gate of package approvals.
//
// A run is a stored record, and a job advances it one step at a time:
//
//	listen ─► think ─► ask ─► collect ─► close ─┐
//	  ▲         └─► succeeded | failed          │
//	  └─────────────────────────────────────────┘
//
// Listening adds what people have said, and the results of queued calls, to the
// transcript. Thinking commits the model's next turn. Asking makes a request of
// each call in it, or starts a sub-agent's run. Collecting hands each approved
// call to a job of its own and commits each result, and closing appends them
// all. A final answer that needs review is a turn of one call. While only people
// can move it on, a run holds no goroutine; a decision schedules it again, on
// any replica.
//
// Every step may be cut short and repeated. A turn is stored before its
// requests exist, they are keyed by its place in the transcript, and a tool runs
// only under a claim, so a repeat can cost a model call but never a second run.
//
// The transcript only grows. When it no longer fits the model's context, thinking
// commits a recap instead of a turn, and the model is shown that in place of its start.
//
// A pause or a stop is a mark on the outermost run. Each step and each call, a
// sub-agent's too, looks for it before it starts.
package agent
