package policy

// AlwaysDenies reports whether an agent's call of a server's tool is denied, whoever asks and whatever its arguments.
func (p *Policy) AlwaysDenies(agent, server, tool string) bool {
	for _, rule := range p.rules {
		switch {
		case !rule.selects(Call{Agent: agent, Server: server, Tool: tool}):
		case rule.Gate.Action != Deny:
			return false
		case rule.When == nil && rule.Gate.Within == nil:
			return true
		}
	}
	return false
}

// Picks reports whether patterns, like those of a Rule, match a name.
func Picks(patterns []string, name string) bool { return anyMatch(patterns, name) }
