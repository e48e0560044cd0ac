package demo

// goAway has the warehouse's one approver leave, and name Ana as deputy, while a card waits.
// Nothing else in the shop asks the warehouse, so the other scenarios stay as they are.
func (d *demo) goAway() error {
	return d.sim.Person("U0WES").Command("#support", "/gatepost away until next week <@U0ANA|ana>")
}
