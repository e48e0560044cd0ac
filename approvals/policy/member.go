package policy

import "strings"

// Member is one entry of an allowlist: a Slack user id, a lower-case email or
// a Slack user group id.
type Member string

// IsEmail reports whether the member is an email address.
func (m Member) IsEmail() bool { return strings.Contains(string(m), "@") }

// IsUserGroup reports whether the member is a Slack user group id.
func (m Member) IsUserGroup() bool { return !m.IsEmail() && strings.HasPrefix(string(m), "S") }
