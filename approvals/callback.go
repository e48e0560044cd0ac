package approvals

import "time"

// Callback is the latest event of a request that its agent's webhook is owed.
// A later one takes its place, since each is sent with the request as it stands.
type Callback struct {
	// Seq and Type are those of the event's audit row: decided or settled.
	Seq  int       `json:"seq"`
	Type string    `json:"type"`
	At   time.Time `json:"at"`
}

// oweCallback notes a decision or a settlement among the transition's rows.
func (t *transition) oweCallback() {
	for i, row := range t.rows {
		if row.Type == "decided" || row.Type == "settled" {
			t.r.Callback = Callback{Seq: t.r.Ledger.Rows + i + 1, Type: row.Type, At: t.now}
		}
	}
}
