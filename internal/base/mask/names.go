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

// isPairName reports whether a member so called holds the name in a pair of name and value.
func isPairName(member string) bool {
	return slices.Contains([]string{"name", "key", "parameterkey", "header", "variable", "secretname"}, fold(member))
}

// isPairValue is isPairName for the value.
func isPairValue(member string) bool {
	return slices.Contains([]string{"value", "parametervalue"}, fold(member))
}

// paths are the entries of a rule's redact, each folded and with a dot before
// every step. An entry matches a value whose own path ends with it.
type paths []string

var (
	brackets = strings.NewReplacer("[", ".", "]", "")
	// position is a step that stands for the root or for an item of a list.
	position = regexp.MustCompile(`^(?:[$#]|\**|\d+)$`)
	// roots are what conditions, templates and protocols call the arguments or the result.
	roots = []string{"args", "arguments", "input", "toolinput", "params", "result", "output", "meta"}
)

// Spelling returns the usual spelling of a path that was written as in JSONPath,
// a JSON Pointer or a template: items.pin for $.items[0].pin.
func Spelling(path string) string {
	steps := strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(`./[]{}'"`, r) })
	return strings.TrimSpace(strings.Join(slices.DeleteFunc(steps, position.MatchString), "."))
}

// pathsOf reads each entry both as it is written and in its usual spelling.
func pathsOf(redact []string) paths {
	var all paths
	for _, entry := range redact {
		usual := fold(Spelling(entry))
		if last := entry[strings.LastIndexAny(entry, "./")+1:]; last != "" && strings.Trim(last, "0123456789") == "" {
			usual += "." + last // one item, not its whole list
		}
		all = append(all, "."+brackets.Replace(fold(entry)), "."+usual)
		if root, rest, ok := strings.Cut(usual, "."); ok && slices.Contains(roots, root) {
			all = append(all, "."+rest)
		}
	}
	return all
}

// child returns the path of a member. It keeps only as much of the end as could matter.
func (p paths) child(parent, name string) string {
	if len(p) == 0 || name == "" {
		return parent
	}
	path := parent + "." + brackets.Replace(fold(name))
	longest := slices.MaxFunc(p, func(a, b string) int { return len(a) - len(b) })
	return path[max(0, len(path)-len(longest)):]
}

func (p paths) match(path string) bool {
	return slices.ContainsFunc(p, func(entry string) bool { return strings.HasSuffix(path, entry) })
}

// hasName reports whether an entry is this name alone.
func (p paths) hasName(name string) bool { return len(p) > 0 && p.match(p.child("", name)) }

// Reaches reports whether the value at a path, or a part of it, is hidden only because it lies there.
func Reaches(redact, steps []string) bool {
	p, at, last := pathsOf(redact), "", ""
	for _, step := range steps {
		if p.match(p.child(at, step)) {
			return true
		}
		if !position.MatchString(step) {
			at, last = p.child(at, step), step
		}
	}
	// A bare name needs no such care: it is found again wherever the value goes.
	leadsInto := func(entry string) bool { return last == "" || strings.Contains(entry, "."+fold(last)+".") }
	return secrecyOf(last) == secret || slices.ContainsFunc(p, leadsInto)
}
