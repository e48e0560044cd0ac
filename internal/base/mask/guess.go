package mask

import (
	"iter"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
)

// A secret that is known by its shape is one word of letters, digits, "_", "-"
// and "+". A word that is too long for a credential is shown whole.
const (
	minToken     = 8
	maxToken     = 256
	maxSignature = 700  // of a JSON Web Token, with a 4,096-bit key
	maxKeyBody   = 3400 // of a PEM private key, likewise
	minKeyLine   = 20
	randomRun    = 16 // letters and digits in a row: more than names have
)

var (
	// prefixedToken matches tokens that announce themselves by their prefix.
	prefixedToken = lazy.Regexp(`^(?:` +
		`x(?:ox[a-z]|app)-[\w-]{4,}|` +
		`(?:sk|glpat|pypi)-[\w-]*[[:alnum:]]{12}[\w-]*|` +
		`(?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|shpat|gatepost_key)_\w{8,}|` +
		`(?:npm|hf)_[[:alnum:]]{30,}|` +
		`(?:AKIA|ASIA)[A-Z0-9]{16}|` +
		`AIza[\w-]{35})$`)
	privateKey   = lazy.Regexp(`-----BEGIN [A-Z ]*PRIVATE KEY-----((?:(?:\r?\n|\\n)[ \t]*[A-Za-z0-9+/=]+)+)(?:\r?\n|\\n)[ \t]*-----END`)
	keyLine      = lazy.Regexp(`(?:\n|\\n)[ \t]*([A-Za-z0-9+/=]+)`)
	slackWebhook = lazy.Regexp(`://hooks\.slack\.com/services/\w+/\w+/(\w{16,32})\b`)
)

// surroundings are what stands around a text in a JSON value.
type surroundings struct {
	// label is the name that the text is under. paired is set if that name is another
	// member's value, as in {"name": "DB_PASSWORD", "value": "…"}.
	label  string
	paired bool
	// In a list of words, program is the one that they are for, and flag the option before the text.
	inList        bool
	program, flag string
	// afterLauncher is set while the words before the text are the options of sudo, env or the like.
	afterLauncher bool
	redact        paths
}

// findSecrets returns the credentials in text, in order. They are known by their place or by their shape.
func findSecrets(text string, in surroundings) []span {
	found := append(secretsByPlace(text, in), keyLines(text)...)
	for start, end := range words(text) {
		if word := text[start:end]; isSignature(text[:start], word) || len(word) <= maxToken && prefixedToken.MatchString(word) {
			found = append(found, span{start, end})
		}
	}
	for _, at := range slackWebhook.FindAllStringSubmatchIndex(text, -1) {
		found = append(found, span{at[2], at[3]})
	}
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	var merged []span
	for _, next := range found {
		if last := len(merged) - 1; last >= 0 && next.start < merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// keyLines finds the base64 of private keys. Unlike a command that only stands
// between a key's first and last lines, it is long and mixes the cases.
func keyLines(text string) (found []span) {
	for _, key := range privateKey.FindAllStringSubmatchIndex(text, -1) {
		body := text[key[2]:key[3]]
		for _, at := range keyLine.FindAllStringSubmatchIndex(body, -1) {
			line := body[at[2]:at[3]]
			long := len(line) >= minKeyLine || strings.HasSuffix(line, "=")
			if len(body) <= maxKeyBody && long && line != strings.ToLower(line) && line != strings.ToUpper(line) && !notASecret.MatchString(line) {
				found = append(found, span{key[2] + at[2], key[2] + at[3]})
			}
		}
	}
	return found
}

// words yields the runs of token characters that are long enough to be one. A
// regular expression would make masking a large argument several times slower.
func words(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start, end := 0, 0; start < len(text); start = end + 1 {
			for end = start; end < len(text) && inToken(rune(text[end])); {
				end++
			}
			if start > 0 && text[start-1] == '\\' && strings.IndexByte("nrt", text[start]) >= 0 {
				start++ // the rest of an escape such as \n
			}
			if end-start >= minToken && !yield(start, end) {
				return
			}
		}
	}
}

func inToken(r rune) bool {
	return isLetter(r) || isDigit(r) || r == '_' || r == '-' || r == '+'
}

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }
func isDigit(r rune) bool  { return r >= '0' && r <= '9' }

// isSignature reports whether word ends a JSON Web Token. Hiding it alone makes
// the token useless, and leaves the dots in sight.
func isSignature(before, word string) bool {
	if len(word) < randomRun || len(word) > maxSignature {
		return false
	}
	for range 2 {
		head, dotted := strings.CutSuffix(before, ".")
		before = strings.TrimRightFunc(head, inToken)
		if !dotted || !strings.HasPrefix(head[len(before):], "eyJ") {
			return false
		}
	}
	return true
}

// enclosure is what keeps a value's characters from being read as syntax.
type enclosure int

const (
	bare        enclosure = iota // password=x
	inWord                       // "password=x", which may as well be a script
	inQuotes                     // password='x'
	wholeString                  // a JSON string
)

const (
	maxSecret     = 4096
	maxPassphrase = 256

	// expands starts a substitution, a variable, a template, a comment of SQL or another line.
	expands = `[\pC\p{Zl}\p{Zp}]|\$[({\[]|\$[A-Z_][A-Z0-9_]+\b|^\$[a-z_]+(?:$|[\s;&|,)'"])|^%\w+%|[<>]\(|\{\{|[#%]\{|/\*|/?\.\./`
	// startsMore is an operator or a quote before a path, a comment or more words.
	startsMore = `[;&|<>]+(?:[.~]*/|.*\s)|['"](?:\s|--|[;,)|].*\s)`
	// inScript is what an outer eval, ssh or sh -c would act on, apart from a command's name.
	inScript = "`" + `|\\[nr]|[;&|<>]+[^;&|<>]*[/\\'"{(]|[;&,][\w.-]+=|`
	// commandEnds follows the letters of a command that has no arguments.
	commandEnds = `[\d.]*(?:$|[;&|<>])`
)

var (
	secretEndsAt = [...]*lazy.Pattern{
		bare:        lazy.Regexp(expands + "|[`" + `\s\pZ;&|<>(),'"]|\\(?:$|[^!#&*])|[}\]]+(?:$|[\s,'"])`),
		inWord:      lazy.Regexp(expands + `|` + inScript + `[\s\pZ<>(),'"]|[;&|]+(?:[A-Za-z_.-]*` + commandEnds + `|.*\s)`),
		inQuotes:    lazy.Regexp(expands + `|` + inScript + startsMore + `|[;&|<>]+[a-z][a-z_.-]+` + commandEnds),
		wholeString: lazy.Regexp(expands + "|`.*`|" + startsMore),
	}
	passphrase = lazy.Regexp(`^[^\s/=.-][^\s/=.]*\.?(?: [^\s/=@.-][^\s/=.]*\.?)*$`)

	// notASecret is a path, an address, an option, a placeholder or a keyword.
	notASecret = lazy.Regexp(`^(?:(?:~|\.\.?)/|/[A-Za-z]?[a-z0-9._-]*(?:/|$)|[A-Za-z]:\\|[a-z][a-z0-9+.-]*://|--[a-z]|arn:|` +
		`(?:-[a-zA-Z]{1,3}|[$?:]\d*|[*.|>-]+|<[\w -]+>|\{\w*\}?|%\(?\w|(?i:true|false|yes|no|null|nil|none|undefined|str|string|required))$)`)
	// address is a host, an email, a file or a member of an object.
	address = lazy.Regexp(`^(?:[\w+.@-]+\.(?:[a-z]{2,}|[A-Z]{2,}|[A-Z][a-z][A-Za-z]+)|(?:\w+@)?\d+(?:\.\d+){3})(?::\S*|/\S*)?$|^[a-z_.-]+/[a-z0-9_./-]*$|^0x[[:xdigit:]]{40}$`)
	// plainName is an amount, or ordinary words with or without separators.
	plainName = lazy.Regexp(`^[$@#]?(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d+|\w{1,3})(?:[ _./:,-]+|[!?]?$))+$`)
	amount    = lazy.Regexp(`^[$€£-]?\d[\d,.]*$`)
)

// extent returns how many bytes at the start of value are the secret. The same text could be
// a shell command, SQL or a program, so a mask ends where any of them could start something else.
func extent(value string, in enclosure, named secrecy) int {
	whole := value
	if end := secretEndsAt[in].FindStringIndex(value); end != nil {
		value = strings.TrimRight(value[:end[0]], " ")
	}
	if in < inQuotes && strings.HasPrefix(whole[len(value):], "(") {
		value = strings.TrimRightFunc(value, func(r rune) bool { return inName(r) && r != '+' }) // a function that is called
	}
	switch {
	case len(value) > maxSecret, notASecret.MatchString(value), in == bare && len(value) < minEcho:
		return 0
	case strings.Contains(value, " ") && (len(value) > maxPassphrase || !passphrase.MatchString(value)):
		return 0
	case named == ambiguous && (strings.Contains(value, " ") || plainName.MatchString(value) || address.MatchString(value)):
		return 0
	}
	return len(value)
}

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
	shortEnds     = strings.Fields(`pass pw pwd cvv cvc`)
	// lastLetters has the last two of each end, which rule out most words of a text at once.
	lastLetters = func() map[string]bool {
		letters := map[string]bool{}
		for _, end := range slices.Concat(secretEnds, ambiguousEnds, shortEnds, []string{"auth"}) {
			letters[end[len(end)-2:]] = true
		}
		return letters
	}()

	// shortName has those that count only as a word of their own: db_pass, but not bypass.
	shortName = lazy.Regexp(`(?:^|[_.-])(?i:pass|pwd?|cv[vc]|auth)$|[a-z](?:Pass|Pwd)$`)
	// aboutASecret matches a switch, a count or a cursor: --no-password, max_tokens, pageToken.
	aboutASecret = lazy.Regexp(`^-*(?i:no|ask|prompt|has|is|use|with|show|skip|require|reset|generate|rotate|max|min|num)(?:[_-]|[A-Z][a-z])|` +
		`(?i:page|next|continuation|pagination|sync|idempotency)[_-]?(?i:token)$|^(?:OLDPWD|PWD)$`)

	separators = strings.NewReplacer("_", "", "-", "", " ", "")
)

const maxName = 100

// fold makes the spellings of one name equal: api_key, API-KEY and apiKey.
func fold(name string) string {
	for i := range len(name) {
		if name[i] < 'a' || name[i] > 'z' {
			return separators.Replace(strings.ToLower(name))
		}
	}
	return name // as most words of a text are
}

func secrecyOf(name string) secrecy {
	if len(name) < len("pw") || len(name) > maxName {
		return public
	}
	name = strings.TrimRightFunc(name, isDigit)
	folded := fold(name)
	if !lastLetters[folded[max(0, len(folded)-2):]] {
		return public
	}
	ends := func(end string) bool { return strings.HasSuffix(folded, end) }
	var found secrecy
	switch {
	case slices.ContainsFunc(secretEnds, ends):
		found = secret
	case slices.ContainsFunc(ambiguousEnds, ends), ends("auth") && shortName.MatchString(name):
		if found = ambiguous; strings.Contains(name, "_") && name == strings.ToUpper(name) && !ends("s") {
			found = secret // a variable such as GITHUB_TOKEN
		}
	case slices.ContainsFunc(shortEnds, ends) && shortName.MatchString(name):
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
	position = lazy.Regexp(`^(?:[$#]|\**|\d+)$`)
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
