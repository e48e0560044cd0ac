package mask

import (
	"regexp"
	"strings"
)

// This file decides how much of a value may be hidden. The same text could be
// a shell command, SQL or a program, so a mask ends where any of them could start
// something else.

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
	// goesOn is an operator or a quote before a path, a comment or more words.
	goesOn = `[;&|<>]+(?:[.~]*/|.*\s)|['"](?:\s|--|[;,)|].*\s)`
	// inScript is what an outer eval, ssh or sh -c would act on, apart from a command's name.
	inScript = "`" + `|\\[nr]|[;&|<>]+[^;&|<>]*[/\\'"{(]|[;&,][\w.-]+=|`
	// commandEnds follows the letters of a command that has no arguments.
	commandEnds = `[\d.]*(?:$|[;&|<>])`
)

var (
	secretEndsAt = [...]*regexp.Regexp{
		bare:        regexp.MustCompile(expands + "|[`" + `\s\pZ;&|<>(),'"]|\\(?:$|[^!#&*])|[}\]]+(?:$|[\s,'"])`),
		inWord:      regexp.MustCompile(expands + `|` + inScript + `[\s\pZ<>(),'"]|[;&|]+(?:[A-Za-z_.-]*` + commandEnds + `|.*\s)`),
		inQuotes:    regexp.MustCompile(expands + `|` + inScript + goesOn + `|[;&|<>]+[a-z][a-z_.-]+` + commandEnds),
		wholeString: regexp.MustCompile(expands + "|`.*`|" + goesOn),
	}
	passphrase = regexp.MustCompile(`^[^\s/=.-][^\s/=.]*\.?(?: [^\s/=@.-][^\s/=.]*\.?)*$`)

	// notASecret is a path, an address, an option, a placeholder or a keyword.
	notASecret = regexp.MustCompile(`^(?:(?:~|\.\.?)/|/[A-Za-z]?[a-z0-9._-]*(?:/|$)|[A-Za-z]:\\|[a-z][a-z0-9+.-]*://|--[a-z]|arn:|` +
		`(?:-[a-zA-Z]{1,3}|[$?:]\d*|[*.|>-]+|<[\w -]+>|\{\w*\}?|%\(?\w|(?i:true|false|yes|no|null|nil|none|undefined|str|string|required))$)`)
	// address is a host, an email, a file or a member of an object.
	address = regexp.MustCompile(`^(?:[\w+.@-]+\.(?:[a-z]{2,}|[A-Z]{2,}|[A-Z][a-z][A-Za-z]+)|(?:\w+@)?\d+(?:\.\d+){3})(?::\S*|/\S*)?$|^[a-z_.-]+/[a-z0-9_./-]*$|^0x[[:xdigit:]]{40}$`)
	// plainName is an amount, or ordinary words with or without separators.
	plainName = regexp.MustCompile(`^[$@#]?(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d+|\w{1,3})(?:[ _./:,-]+|[!?]?$))+$`)
	amount    = regexp.MustCompile(`^[$€£-]?\d[\d,.]*$`)
)

// extent returns how many bytes at the start of value are the secret.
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
