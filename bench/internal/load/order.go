package load

// Order is a line of JSON to a peer that drives itself in a process of its own.
// The peer answers with an Outcome on one line, or exits.
type Order struct {
	Plan
	// Pend, if set, asks for so many requests that are left waiting, instead of cycles.
	Pend int `json:"pend"`
}
