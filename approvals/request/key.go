package request

import "time"

// Key is a personal key, without its secret. It starts as a login, and works once a person has confirmed that.
type Key struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Machine is what the computer that asked calls itself.
	Machine   string    `json:"machine,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	// Person confirmed the login, and is zero until then.
	Person Person `json:"person,omitzero"`
	// Revoked says why the key no longer works, if it does not.
	Revoked string `json:"revoked,omitempty"`
}

// LoginTime is how long a login's code can be confirmed.
const LoginTime = 5 * time.Minute

// Confirmed reports whether a person has confirmed the key's login.
func (k Key) Confirmed() bool { return k.Person.ID != "" }

// ConfirmBy is when an unconfirmed login expires.
func (k Key) ConfirmBy() time.Time { return k.CreatedAt.Add(LoginTime) }
