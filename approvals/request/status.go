package request

import "slices"

// Status is where a request stands.
type Status string

// The statuses of a request.
const (
	Pending   Status = "pending"   // people have been asked
	Approved  Status = "approved"  // it may be claimed
	Running   Status = "running"   // it is claimed, under a lease
	Released  Status = "released"  // it is claimed by a caller that cannot renew a lease
	Unknown   Status = "unknown"   // it may have run, and a person must say
	Succeeded Status = "succeeded" // it ran
	Failed    Status = "failed"    // it ran, and reported an error
	Rejected  Status = "rejected"  // a person or the policy said no
	Responded Status = "responded" // a person answered in place of the tool
	Expired   Status = "expired"   // nobody decided in time
	Lapsed    Status = "lapsed"    // the approval was not used in time
	Cancelled Status = "cancelled" // it was withdrawn before it ran
)

// Command is something that a person, an agent, the policy or the clock does to a request.
type Command string

const (
	approve Command = "approve"
	edit    Command = "edit"
	reject  Command = "reject"
	respond Command = "respond"
	cancel  Command = "cancel"
	claim   Command = "claim"
	report  Command = "report"
	abandon Command = "abandon"
	settle  Command = "settle"
	retry   Command = "retry"
	timeout Command = "timeout"
	restore Command = "restore"
)

// Moves are the commands that a status takes, each with the statuses that may follow.
type Moves map[Command][]Status

// table is the state machine. A status refuses any command that it does not list,
// and a transition that makes any other move is not stored. A command may also
// leave the status as it is, as a vote short of the quorum does.
var table = []struct {
	status Status
	moves  Moves
}{
	{Pending, Moves{
		approve: {Approved},
		edit:    {Pending},
		reject:  {Rejected},
		respond: {Responded},
		cancel:  {Cancelled},
		timeout: {Expired},
		restore: {Unknown},
	}},
	// After a retry the first execution may have run. So the request goes back to
	// Unknown where it would have ended unrun, and still takes that execution's report.
	{Approved, Moves{
		claim:   {Running, Released},
		cancel:  {Cancelled, Unknown},
		timeout: {Lapsed, Unknown},
		report:  {Succeeded, Failed},
		restore: {Unknown},
	}},
	{Running, Moves{
		report:  {Succeeded, Failed},
		abandon: {Unknown},
		timeout: {Unknown},
		restore: {Unknown},
	}},
	{Released, Moves{
		report:  {Succeeded, Failed},
		abandon: {Unknown},
		restore: {Unknown},
	}},
	{Unknown, Moves{
		report:  {Succeeded, Failed},
		settle:  {Succeeded, Failed},
		retry:   {Approved},
		restore: {Unknown},
	}},
	{Succeeded, nil},
	{Failed, nil},
	{Rejected, nil},
	{Responded, nil},
	{Expired, nil},
	{Lapsed, nil},
	{Cancelled, nil},
}

// Statuses lists every status.
func Statuses() []Status {
	statuses := make([]Status, len(table))
	for i, row := range table {
		statuses[i] = row.status
	}
	return statuses
}

// Moves is the status's row of the table. The caller must not change it.
func (s Status) Moves() Moves {
	for _, row := range table {
		if row.status == s {
			return row.moves
		}
	}
	return nil
}

func (s Status) takes(command Command) bool { return s.Moves()[command] != nil }

// Final reports whether a request can never leave this status.
func (s Status) Final() bool { return s.Moves() == nil }

// WaitsForPerson reports whether a person is asked to decide the request, or to say whether it ran.
func (s Status) WaitsForPerson() bool { return s.takes(approve) || s.takes(settle) }

// Cancellable reports whether the call has yet to start: it waits for approval, or for its claim.
func (s Status) Cancellable() bool { return s.takes(cancel) }

// Claimed reports whether an execution holds the request, with or without a lease.
func (s Status) Claimed() bool { return s.takes(abandon) }

// Ran reports whether the call is known to have run, well or badly.
func (s Status) Ran() bool { return slices.Contains(Running.Moves()[report], s) }

// NeverRan reports whether the request has ended without its call having run.
func (s Status) NeverRan() bool { return s.Final() && !s.Ran() }
