package mask

import (
	"slices"
	"strings"
	"sync"
)

// command is what is known of the command that is being read.
type command struct {
	// known is its program, if that is a known one, and depth the number of quotations around it.
	known string
	depth int
	// printing is set after echo, printf or eval, and launching while the options of a launcher go on.
	printing, launching bool
	// unquotedAt is the depth of a quotation that a program such as ssh or eval takes off, or 0.
	unquotedAt int
}

// scanner finds secrets by their place in one text. It reads the text once, and
// at most maxSecret bytes ahead.
type scanner struct {
	text string
	surroundings
	quotes
	command
	// previous are the last two words, the latest first.
	previous [2]string
	inCookie bool
	// inFreeText is set after a comment or a here-document has begun, in which a quotation mark opens nothing.
	inFreeText bool
	// runsInput reports whether the text runs what it prints.
	runsInput func() bool
	// examined counts the bytes that were read as values.
	examined int
	next     place
	found    []place
	spans    []span
	// used has each $variable that stands anywhere but in a secret's place. lastPlace is the latest such place.
	used      map[string]bool
	lastPlace int
}

// secretsByPlace returns the secrets that a name, an option or a URL announces.
func secretsByPlace(text string, in surroundings) []span {
	s := &scanner{text: text, surroundings: in, command: command{known: in.program, launching: in.afterLauncher}, inCookie: fold(in.label) == "cookie", used: map[string]bool{}}
	s.next, s.openedAt, s.lastPlace = nowhere, -1, -1
	s.runsInput = sync.OnceValue(func() bool { return runsInput.MatchString(text) })
	s.expectAtStart()
	for i := 0; i < len(text); {
		switch {
		case i == s.next.at:
			i = s.value()
		case inName(rune(text[i])):
			i = s.word(i)
		default:
			i = s.punctuation(i)
		}
	}
	// A variable that is used as something else is no secret: TOKEN=reboot; $TOKEN.
	var spans []span
	for i, p := range s.found {
		if value := text[s.spans[i].start:s.spans[i].end]; p.name == "" || !s.used[p.name] || !commandLike.MatchString(value) && extent(value, wholeString, ambiguous) > 0 {
			spans = append(spans, s.spans[i])
		}
	}
	return spans
}

// expectAtStart expects a secret at the start, if the text's name or the word before it in a list announces one.
func (s *scanner) expectAtStart() {
	switch {
	case s.flag != "":
		s.next = s.afterFlag(s.flag, 0, 0)
	case s.label != "" && s.secrecy(s.label) != public && (!s.paired || !amount.MatchString(s.text)):
		s.next = place{at: len(scheme.FindString(s.text)), named: s.secrecy(s.label), separate: s.paired}
	}
	s.next.from = -1
}

func (s *scanner) secrecy(name string) secrecy {
	if s.redact.hasName(name) {
		return secret
	}
	return secrecyOf(name)
}

func (s *scanner) ahead(i int) string { return s.text[i:min(len(s.text), i+lookAhead)] }

func (s *scanner) punctuation(i int) int {
	if mark := quoteAt(s.text[i:]); mark != "" {
		s.track(mark, i+len(mark))
		s.inCookie = s.inCookie && i < s.next.at
		return i + len(mark)
	}
	switch c := s.text[i]; {
	case c == '\\' && i+1 < len(s.text) && strings.IndexByte("\\\nnrt;|&", s.text[i+1]) >= 0:
		return i + 2
	case c == '\n':
		s.unclear = s.unclear || s.inFreeText && len(s.open) > 0
		s.inCookie, s.command = false, command{}
	case strings.IndexByte(";|&", c) >= 0 && len(s.open) <= s.depth:
		s.command = command{}
	case c == '#', strings.HasPrefix(s.text[i:], "<<"):
		s.inFreeText = true
	case c == '$' && i != s.lastPlace && (!s.printing || s.known != "" || s.runsInput()):
		s.used[variableName.FindString(strings.TrimPrefix(s.ahead(i+1), "{"))] = true
	}
	return i + 1
}

func inName(r rune) bool { return inToken(r) || r == '.' }

// word reads the word at start, and returns where to read on.
func (s *scanner) word(start int) int {
	end := start
	for end < len(s.text) && inName(rune(s.text[end])) {
		end++
	}
	word := s.text[start:end]
	if start > s.next.at {
		s.next = s.announced(word, start, end)
	}
	partOfAddress := strings.HasPrefix(s.text[end:], ":") || strings.HasPrefix(s.text[end:], "/") || strings.HasSuffix(s.text[:start], "@")
	if s.known == "" && !partOfAddress && s.previous[0] != "ssh" {
		s.known, s.depth = programAfter("", word), len(s.open)
	}
	if slices.Contains(shellReaders, word) {
		s.unquotedAt = len(s.open) + 1
	}
	s.printing = s.printing || word == "echo" || word == "printf" || word == "eval"
	s.launching = launching(s.launching, s.previous[0], word)
	if word != "-" {
		s.previous = [2]string{word, s.previous[0]}
	}
	if s.next.at > start {
		return min(end, s.next.at)
	}
	return end
}

// programAfter returns the program of a command once word has been read. The first known one stays.
func programAfter(program, word string) string {
	if _, known := passwordFlags[word]; program == "" && (known || slices.Contains(takeOperands, word)) {
		return word
	}
	return program
}

// value hides what it may of the value at the expected place, and returns where to read on.
func (s *scanner) value() int {
	p := s.next
	s.next = nowhere
	s.lastPlace = p.at
	if p.separate && slices.Contains(takeOperands, s.known) && !p.line || s.printing && p.name != "" && s.runsInput() {
		return p.at
	}
	if s.examined > maxRereads*(p.at+maxSecret) {
		return p.at
	}
	if p.separate && s.launching {
		p.named = ambiguous // in sudo -p --password reboot, --password is the prompt
	}
	value, in := s.enclosed(p)
	s.examined += len(value)
	if p.url {
		found := urlPassword.FindStringSubmatch(value)
		if found == nil || portAndPath.MatchString(value) {
			return p.at
		}
		value = found[1]
	}
	length := extent(value, in, p.named)
	if length == 0 || p.separate && address.MatchString(value[:length]) {
		return p.at
	}
	s.found, s.spans = append(s.found, p), append(s.spans, span{p.at, p.at + length})
	return p.at + length
}

// enclosed returns the most that the value at a place could be, and what encloses it.
func (s *scanner) enclosed(p place) (string, enclosure) {
	rest := s.text[p.at:min(len(s.text), p.at+maxSecret+1)]
	switch {
	case p.from < 0 && s.flag == "", p.from == 0 && s.isEnv():
		return rest, wholeString
	case p.from < 0:
		return rest, inQuotes
	}
	if len(s.open) > 0 && !s.unclear && s.openedAt >= p.from {
		if inner, closed := s.inside(rest); closed && s.openedAt == p.at && len(s.open) != s.unquotedAt {
			return inner, inQuotes
		} else if closed {
			return inner, inWord
		}
	}
	if p.line {
		line, _, _ := strings.Cut(rest, "\n")
		if line, _, _ = strings.Cut(strings.TrimSpace(line), " #"); !strings.ContainsAny(line, `;&|<>()'",\`) && passphrase.MatchString(line) {
			return line, inQuotes
		}
	}
	if p.from == 0 && p.url && urlName.MatchString(s.label) {
		return rest, wholeString
	}
	if p.from == 0 && (p.url || s.inList) {
		return rest, inWord
	}
	if end := strings.IndexAny(rest, " \t\n;&|<>(),'\""); end >= 0 && !p.url {
		rest = rest[:min(len(rest), end+2)] // extent looks at what ends the value
	} else if end = strings.IndexAny(rest, " \t\n\"'"); end >= 0 {
		rest = rest[:end]
	}
	return rest, bare
}

func (s *scanner) isEnv() bool {
	return s.inList && slices.Contains([]string{"env", "environment", "envvars"}, fold(s.label))
}

// quotes follows the quotation marks of a text, to tell one that opens from one that closes.
type quotes struct {
	open []string
	// openedAt is where the text after the latest opening mark starts.
	openedAt int
	// unclear is set once a shell and a reader could disagree on what is quoted.
	unclear bool
}

// escapedQuote is how a shell writes ' between two of them.
const escapedQuote = `'\''`

// quoteAt returns the quotation mark that text starts with, or "".
func quoteAt(text string) string {
	if text == "" || text[0] != '\'' && text[0] != '"' && text[0] != '\\' {
		return ""
	}
	for _, mark := range []string{escapedQuote, `\"`, `\'`, `"`, `'`} {
		if strings.HasPrefix(text, mark) {
			return mark
		}
	}
	return ""
}

// track takes note of a mark that ends at end.
func (q *quotes) track(mark string, end int) {
	switch i := slices.Index(q.open, mark); {
	case i >= 0:
		q.unclear = q.unclear || i < len(q.open)-1
		q.open, q.openedAt = q.open[:i], -1
	case mark == `\'`, len(mark) > 1 && !slices.Contains(q.open, mark[len(mark)-1:]):
		q.unclear = true
	default:
		q.open, q.openedAt = append(q.open, mark), end
	}
}

// inside returns the start of text up to the first mark that would close a
// quotation, and whether there is one.
func (q *quotes) inside(text string) (string, bool) {
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		mark := quoteAt(text[i:])
		switch {
		case strings.HasPrefix(text[i:], `\\`), mark == `\"` && slices.Equal(q.open, []string{`"`}):
			i++
		case strings.HasPrefix(text[i:], "''") && i > 0 && i+2 < len(text) && isLetter(rune(text[i+2])):
			i++ // how SQL and YAML write one
		case mark != `\'` && slices.Contains(q.open, mark):
			return text[:i], true
		}
	}
	return text, false
}
