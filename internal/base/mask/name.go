package mask

import (
	"regexp"
	"slices"
	"strings"
)

// secrecy is what a name says about its value.
type secrecy int

const (
	public secrecy = iota
	// ambiguous names also label the thing that a call acts on, as in deleting a secret or buying a token.
	ambiguous
	secret
)

// These are the ends of names, in lower case and without separators.
var (
	secretEnds = strings.Fields(`password passwords passwd passphrase passcode passwordconfirmation passwordconfirm
		apikey apikeys secretkey accesskey privatekey accountkey signingkey encryptionkey masterkey licensekey
		subscriptionkey secretkeybase secretstring authorization mnemonic seedphrase requirepass sshpass
		accesstoken authtoken apitoken refreshtoken bearertoken sessiontoken securitytoken privatetoken bottoken
		clientsecret apisecret appsecret signingsecret webhooksecret jwtsecret sharedsecret`)
	ambiguousEnds = strings.Fields(`token tokens secret secrets credential credentials`)

	// shortName has those that count only as a word of their own: db_pass, but not bypass.
	shortName = regexp.MustCompile(`(?:^|[_.-])(?i:pass|pwd?|cv[vc]|auth)$|[a-z](?:Pass|Pwd)$`)
	// aboutASecret matches a switch, a count or a cursor: --no-password, max_tokens, pageToken.
	aboutASecret = regexp.MustCompile(`^-*(?i:no|ask|prompt|has|is|use|with|show|skip|require|reset|generate|rotate|max|min|num)(?:[_-]|[A-Z][a-z])|` +
		`(?i:page|next|continuation|pagination|sync|idempotency)[_-]?(?i:token)$|^(?:OLDPWD|PWD)$`)

	separators = strings.NewReplacer("_", "", "-", "", " ", "")
)

const maxName = 100

// fold makes the spellings of one name equal: api_key, API-KEY and apiKey.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

func secrecyOf(name string) secrecy {
	if len(name) < len("pw") || len(name) > maxName {
		return public
	}
	name = strings.TrimRight(name, "0123456789")
	folded := fold(name)
	ends := func(end string) bool { return strings.HasSuffix(folded, end) }
	var found secrecy
	switch {
	case slices.ContainsFunc(secretEnds, ends):
		found = secret
	case slices.ContainsFunc(ambiguousEnds, ends), ends("auth") && shortName.MatchString(name):
		if found = ambiguous; strings.Contains(name, "_") && name == strings.ToUpper(name) && !ends("s") {
			found = secret // a variable such as GITHUB_TOKEN
		}
	case slices.ContainsFunc([]string{"pass", "pw", "pwd", "cvv", "cvc"}, ends) && shortName.MatchString(name):
		found = secret
	}
	if found == public || aboutASecret.MatchString(name) {
		return public
	}
	return found
}

// namesPair reports whether a member so called holds the name in a pair of name and value.
func namesPair(member string) bool {
	return slices.Contains([]string{"name", "key", "parameterkey", "header", "variable", "secretname"}, fold(member))
}

// valuesPair is namesPair for the value.
func valuesPair(member string) bool {
	return slices.Contains([]string{"value", "parametervalue"}, fold(member))
}
