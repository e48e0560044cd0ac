package request

// VerifiedRequester is the requester's user id or email, or "" where there is none or it is
// only the agent's claim. A hosted run has its requester from Slack or from a credential, until it is steered.
func (c Call) VerifiedRequester() string {
	if (c.RequesterVerified || c.Hosted) && !c.Credential.Steered {
		return c.Requester
	}
	return ""
}

// Credential is the personal key or the OIDC token with which a call was made. It names nothing for an agent's API key.
type Credential struct {
	// Key is the id of a personal key.
	Key string `json:"key,omitempty"`
	// Owner is a digest of that key's person. Only a caller with the same Owner can see the call.
	Owner string `json:"owner,omitempty"`

	// Issuer and Subject are a token's. Name is what it calls its requester, such as a GitHub login.
	Issuer  string `json:"issuer,omitempty"`
	Subject string `json:"subject,omitempty"`
	Name    string `json:"name,omitempty"`

	// Steered is set once a hosted run has read input that an API key or a token gave it after its start.
	// Its bearer could otherwise choose whose approval is asked, by choosing whose run to steer.
	Steered bool `json:"steered,omitempty"`
}

// WithoutNames is what an erasure keeps.
func (c Credential) WithoutNames() Credential {
	c.Subject, c.Name = "", ""
	return c
}

// Scope appends the Owner, if there is one, to the words of a name. So two people never share an idempotency key.
func (c Credential) Scope(words ...string) []string {
	if c.Owner == "" {
		return words
	}
	return append(words, "\nowner", c.Owner)
}

// The codes with which a credential is refused.
const (
	Unauthorized Code = "unauthorized"  // it is not, or no longer, valid
	LoginPending Code = "login_pending" // nobody has confirmed the key's login yet
)
