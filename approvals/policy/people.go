package policy

import (
	"cmp"
	"strings"
)

// Aliases give the user id or email for other names of people, such as GitHub logins, which are in lower case.
type Aliases map[string]Member

// Resolve returns the person whom an alias names, and any other name as it is.
func (a Aliases) Resolve(name string) string { return cmp.Or(string(a[strings.ToLower(name)]), name) }

// Login says who may have a personal key of an agent.
type Login struct {
	Users  []Member
	Hosted bool
}
