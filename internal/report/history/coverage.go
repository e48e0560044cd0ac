package history

import "github.com/gatepost-bot/gatepost/internal/base/figures"

// Coverage says how much of a period could be read.
type Coverage struct {
	Period
	Requests int `json:"requests"`
	// Damaged requests would not open, and Purged ones were listed but are gone.
	Damaged int `json:"damaged"`
	Purged  int `json:"purged"`
}

// Gaps is a sentence on what was skipped, or "" if nothing was.
func (c Coverage) Gaps() string {
	if c.Damaged+c.Purged == 0 {
		return ""
	}
	gaps := "Skipped " + figures.Count(c.Damaged+c.Purged, "record") + ": " +
		figures.Number(c.Damaged) + " damaged, " + figures.Number(c.Purged) + " purged."
	if c.Damaged > 0 {
		gaps += " Check GATEPOST_ENCRYPTION_KEYS, and run `gatepost audit verify`."
	}
	return gaps
}
