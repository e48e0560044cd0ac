package mask

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
)

// passwordFlags has the short options by which programs take a password. A
// trailing "=" means that it must be attached, and a ":" that a user comes first.
var passwordFlags = map[string]string{
	"mysql": "-p=", "mysqldump": "-p=", "mysqladmin": "-p=", "mysqlimport": "-p=", "mysqlsh": "-p=", "mariadb": "-p=", "mariadb-dump": "-p=",
	"7z": "-p=", "psql": "", "pg_dump": "", "pg_restore": "",
	"mongo": "-p", "mongosh": "-p", "mongodump": "-p", "mongorestore": "-p", "sshpass": "-p", "cqlsh": "-p", "login": "-p",
	"redis-cli": "-a", "valkey-cli": "-a", "sqlcmd": "-P", "zip": "-P", "unzip": "-P",
	"ldapsearch": "-w", "ldapmodify": "-w", "ldapadd": "-w", "curl": "-u:", "http": "-a:", "smbclient": "-U:",
}

// takeOperands are programs for which any separate word is something to act on, whatever stands before it.
var takeOperands = strings.Fields(`rm rmdir mv cp ln dd tee cat chmod chown mkdir touch shred truncate tar
	kill pkill killall grep rg sed find ls git scp rsync systemctl dropdb userdel`)

// launchers are programs that start the first word after their own options.
var launchers = strings.Fields(`sudo doas env exec time xargs nice watch`)

// launching reports whether a launcher's options go on after word, so that the next word could be its program.
func launching(was bool, previous, word string) bool {
	return slices.Contains(launchers, word) || was && (strings.HasPrefix(word, "-") || strings.HasPrefix(previous, "-"))
}

// shellReaders are programs whose words are read by a shell once more.
var shellReaders = strings.Fields(`eval ssh sh bash dash zsh su watch parallel tmux screen echo printf`)

const (
	quotePattern  = `(?:'\\''|\\?["'])`
	schemePattern = `(?:(?i:bearer|basic|token|bot|apikey|api-key|digest|negotiate) +)?`
	// lookAhead bounds the search for the start of a value.
	lookAhead = 100
	// maxRereads bounds how often a byte is read as part of a value. Without it, password=password=… takes quadratic time.
	maxRereads = 2
)

var (
	assignment = lazy.Regexp(`^` + quotePattern + `?\]?([ \t]*)(=>|:=|=|:)([ \t]*)((?:[bEN]?` + quotePattern + `)?)` + schemePattern)
	quotedNext = lazy.Regexp(`^(?:[ \t]+|[ \t]*\()[EN]?` + quotePattern)
	nextWord   = lazy.Regexp(`^[ \t]+(?:\\\n[ \t]*)?` + quotePattern + `?`)
	scheme     = lazy.Regexp(`^` + schemePattern)
	user       = lazy.Regexp(`^[\w.@+\\/${}-]*[:%]` + quotePattern + `?`)
	urlUser    = lazy.Regexp(`^://[\w.%+${}@-]*:`)
	// urlPassword may hold an @, but not after what could be the host.
	urlPassword  = lazy.Regexp(`^([^@\s]+(?:@[^@\s/?#\\.,:'"]*)*)@`)
	urlName      = lazy.Regexp(`(?i)(?:ur[li]|dsn|connection(?:_?string)?)$`)
	portAndPath  = lazy.Regexp(`^\d*[/?#\\,]`)
	ports        = lazy.Regexp(`^(?:[\d.]+:[\d:]+|\d{1,5})$`)
	variable     = lazy.Regexp(`^[A-Za-z_]+(?:\)|,\s|\[)`)
	variableName = lazy.Regexp(`^\w*`)
	commandLike  = lazy.Regexp(`^[a-z0-9._/-]{1,20}$`)
	runsInput    = lazy.Regexp(`\beval\b|\|\s*(?:sudo +)?(?:\S*/)?(?:(?:ba|da|z)?sh|xargs)\b`)
)

// span is the start and end of a secret in a text.
type span struct{ start, end int }

// place is where a secret is expected.
type place struct {
	// from is where the word that announces the secret starts, and at is where the secret starts.
	from, at int
	name     string
	named    secrecy
	// separate says that it is a word of its own, which could as well be an operand.
	separate bool
	// line says that it may fill the rest of its line, as in YAML.
	line bool
	url  bool
}

var nowhere = place{at: -1}

// announced returns the place of the secret that a word announces.
func (s *scanner) announced(word string, start, end int) place {
	after, before := s.ahead(end), s.text[max(0, start-lookAhead):start]
	if strings.HasPrefix(after, "://") {
		if found := urlUser.FindString(after); found != "" {
			return place{from: start, at: end + len(found), named: secret, url: true}
		}
		return nowhere
	}
	p := place{from: start, name: word, named: s.secrecy(word)}
	inQuery := strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&")
	switch {
	case p.named != public:
	case strings.EqualFold(strings.TrimPrefix(word, "Set-"), "cookie") && strings.HasPrefix(after, ":"):
		s.inCookie = true
	case s.inCookie, inQuery && slices.Contains([]string{"key", "sig", "signature", "xamzsignature"}, fold(word)):
		p.named = ambiguous
	case isPairValue(word) && isPairName(s.previous[1]):
		p.named = s.secrecy(s.previous[0])
	case strings.EqualFold(word, "by") && (strings.EqualFold(s.previous[0], "identified") || strings.EqualFold(s.previous[1], "with")):
		p.named = secret
	case strings.EqualFold(word, "bearer"), word == "is" && secrecyOf(s.previous[0]) == secret:
		return s.separate(p, ambiguous, end)
	}
	if word[0] == '-' && (p.named == public || !strings.HasPrefix(after, "=")) {
		return s.option(p, end)
	}
	if p.named == public || strings.HasSuffix(before, "$") || strings.HasSuffix(before, "${") {
		return nowhere
	}
	if parts := assignment.FindStringSubmatch(after); parts != nil {
		return s.assigned(p, parts, before, end)
	}
	switch quoted := quotedNext.FindString(after); {
	case strings.HasSuffix(before, "<") && strings.HasPrefix(after, ">") && strings.Contains(after, "</"+word):
		p.at = end + 1
		return p
	case p.named != secret:
	case quoted != "":
		p.at, p.separate = end+len(quoted), true
		return p
	case slices.Contains([]string{"set", "ENV", "IDENTIFIED"}, s.previous[0]), s.previous[1] == "login":
		return s.separate(p, ambiguous, end)
	}
	return nowhere
}

// assigned places the value in an assignment. parts are the submatches of that pattern.
func (s *scanner) assigned(p place, parts []string, before string, end int) place {
	spaceBefore, sign, spaceAfter, quote := parts[1] != "", parts[2], parts[3] != "", parts[4]
	p.at = end + len(parts[0])
	switch rest := s.ahead(p.at); {
	case sign == "=" && spaceAfter && !spaceBefore && quote == "":
		return nowhere // a shell runs the next word
	case sign == ":" && p.name == "PASS":
		return nowhere // a test's result
	case quote == "" && (strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":") || variable.MatchString(rest)):
		return nowhere
	case quote != "" || sign == "=" && !spaceBefore:
		if sign == "=" && spaceAfter && !spaceBefore {
			p.separate, p.named = true, ambiguous
		}
	case startsLine(before) && !s.inList:
		p.separate, p.line = true, sign == ":" && spaceAfter
	case s.openedAt == p.from, s.inList && p.from == 0, quoteAt(s.text[end:]) != "": // a header, or a member of JSON
	default:
		p.separate, p.named = true, ambiguous
	}
	return p
}

// startsLine reports whether only indentation, a list's dash or a diff's sign stands on the last line of before.
func startsLine(before string) bool {
	before = strings.TrimRight(before, " \t<>+-")
	return before == "" || strings.HasSuffix(before, "\n") && !strings.HasSuffix(before, "\\\n")
}

// separate places the secret at the next word after end.
func (s *scanner) separate(p place, named secrecy, end int) place {
	gap := nextWord.FindString(s.ahead(end))
	if gap == "" {
		return nowhere
	}
	p.at, p.named, p.separate = end+len(gap), named, true
	return p
}

// option places the value of a word that starts with a dash.
func (s *scanner) option(p place, end int) place {
	flag, short := p.name, strings.TrimRight(passwordFlags[s.known], "=:")
	if short != "" && strings.HasPrefix(flag, short) {
		flag, end = short, p.from+len(short)
	}
	gap := nextWord.FindString(s.ahead(end))
	if gap == "" && flag != short && !strings.HasPrefix(s.text[end:], "=") {
		return nowhere
	}
	if gap != "" && p.named != public && isPairValue(flag) {
		return s.separate(p, p.named, end)
	}
	if gap == "" && flag != short {
		end++
	}
	return s.afterFlag(flag, p.from, end+len(cmp.Or(gap, quoteAt(s.text[end:]))))
}

var userFlag = lazy.Regexp(`^(?:-[sSfLkiv]*[uU]|--(?:proxy-)?user|--auth)$`)

// afterFlag places the value of an option, if that is a secret.
func (s *scanner) afterFlag(flag string, from, at int) place {
	takes, known := passwordFlags[s.known]
	p := place{from: from, at: at, named: secret, separate: at == 0 || strings.ContainsAny(s.text[from:at], " \t")}
	switch {
	case strings.HasSuffix(takes, ":") && (takes == flag+":" || userFlag.MatchString(flag)):
		name := user.FindString(s.ahead(at))
		if name == "" {
			return nowhere
		}
		p.at, p.separate = at+len(name), false
	case takes == flag, takes == flag+"=" && !p.separate:
		if value, _, _ := strings.Cut(s.ahead(at), " "); ports.MatchString(value) && (p.separate || strings.Contains(value, ":")) {
			return nowhere
		}
		if s.known == "sshpass" {
			s.known = "" // the options that follow are ssh's
		}
	case known && (takes == "" || takes == "-p=") && flag == "--password":
		return nowhere // it prompts, and the next word is the database
	default:
		if p.named = s.secrecy(flag); p.named == public {
			return nowhere
		}
	}
	return p
}
