package environ

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

const (
	dotenvName = ".env"
	fileSuffix = "_FILE"
)

// Environment returns a lookup over the real environment and, beneath it, .env
// in the working directory. An empty variable counts as unset. The process's
// own environment is left alone, so no child inherits what .env holds.
func Environment() (func(string) (string, bool), error) {
	dotenv, problems := readDotenv()
	if problems != nil {
		return nil, problems
	}
	return dotenv.beneath(os.Getenv), nil
}

// ReadSecret returns the variable name or, failing that, the content of the file
// that name_FILE points to. It is empty where neither is set.
func ReadSecret(lookup func(string) (string, bool), name string) (string, error) {
	if lookup == nil {
		return "", nil
	}
	if direct, _ := lookup(name); direct != "" {
		return direct, nil
	}
	path, _ := lookup(name + fileSuffix)
	if path == "" {
		return "", nil
	}
	data, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // the path may be the secret itself, put there by mistake
	}
	if err != nil {
		return "", fmt.Errorf("%s%s names a file that cannot be read (%w); check its path and permissions", name, fileSuffix, err)
	}
	lines, problems := check.TextLines("", data)
	secret := strings.TrimSpace(strings.Join(lines, "\n"))
	if problems != nil || secret == "" {
		return "", fmt.Errorf("%s%s names a file that is empty or not text; put the value in it", name, fileSuffix)
	}
	return secret, nil
}

type dotenv map[string]string

// beneath returns a lookup that tries getenv first. Either NAME or NAME_FILE there hides both in .env.
func (d dotenv) beneath(getenv func(string) string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		base := strings.TrimSuffix(name, fileSuffix)
		setting := d[name]
		if getenv(base) != "" || getenv(base+fileSuffix) != "" {
			setting = getenv(name)
		}
		return setting, setting != ""
	}
}

// supplies reports whether the value in use for a variable is written in the file itself.
func (d dotenv) supplies(name string) bool {
	return strings.TrimSpace(d[name]) != "" && os.Getenv(name) == "" && os.Getenv(name+fileSuffix) == ""
}

func readDotenv() (dotenv, check.Problems) {
	// A Python virtual environment is often a folder of this name.
	if info, err := os.Stat(dotenvName); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return nil, nil
	}
	data, err := os.ReadFile(dotenvName)
	if err != nil {
		return nil, check.Problems{{Message: err.Error() + "; make it readable, or remove it"}}
	}
	return parseDotenv(data)
}

var (
	assignment  = lazy.Regexp(`(?s)^[\s\pZ]*(?:(?:export|set|SET)\s+)?([A-Za-z_][\w.]*)[\s\pZ]*[=:](.*)$`)
	comment     = lazy.Regexp(`[\s\pZ]#.*`)
	quotedValue = lazy.Regexp(`(?s)^("(?:[^"\\]|\\.)*"|'[^']*')[ \t]*(?:#[^\n]*)?(?:\n|$)`)
	escapes     = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\$`, `$`, `\\`, `\`)
	ourVariable = lazy.Regexp(`(?i)^[^#=]*GATEPOST_`)
)

// parseDotenv is not godotenv, which expands a $ in a password to nothing and
// quotes secrets in its errors. Other programs share the file, so a line that
// cannot be read is a problem only if it names a variable of ours.
func parseDotenv(data []byte) (dotenv, check.Problems) {
	lines, problems := check.TextLines(dotenvName, data)
	variables := dotenv{}
	for i := 0; i < len(lines); i++ {
		name, setting, extra, err := dotenvEntry(lines[i:])
		if err == nil {
			variables[name] = setting
		} else if ourVariable.MatchString(lines[i]) {
			problems = append(problems, check.Problem{File: dotenvName, Line: i + 1, Message: err.Error()})
		}
		i += extra
	}
	return variables, problems
}

// dotenvEntry reads the entry that starts lines, and counts its further lines.
func dotenvEntry(lines []string) (name, setting string, extra int, err error) {
	found := assignment.FindStringSubmatch(lines[0])
	if found == nil {
		return "", "", 0, errors.New("this line is not a setting; write NAME=value")
	}
	name, setting = found[1], strings.TrimSpace(comment.ReplaceAllString(found[2], ""))
	if ourVariable.MatchString(name) && name != strings.ToUpper(name) {
		return "", "", 0, fmt.Errorf("%s: write the name in capitals", name)
	}
	if strings.HasPrefix(setting, `"`) || strings.HasPrefix(setting, `'`) {
		rest := strings.Join(append([]string{strings.TrimSpace(found[2])}, lines[1:]...), "\n")
		quoted := quotedValue.FindStringSubmatch(rest)
		if quoted == nil {
			return "", "", 0, fmt.Errorf("%s: the quotes do not pair up; close them, and put nothing after but a comment", name)
		}
		extra = strings.Count(quoted[1], "\n")
		if setting = quoted[1][1 : len(quoted[1])-1]; quoted[1][0] == '\'' {
			return name, setting, extra, nil
		}
		setting = escapes.Replace(setting)
	}
	switch {
	case strings.Contains(setting, "${"):
		err = fmt.Errorf("%s: variables are not expanded here; write the value out, in single quotes if it holds ${", name)
	case strings.ContainsAny(setting, "“”‘’"):
		err = fmt.Errorf("%s: holds typographic quotes; use straight ones, or none", name)
	}
	return name, setting, extra, err
}
