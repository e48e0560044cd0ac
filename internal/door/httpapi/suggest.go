package httpapi

import (
	"fmt"
	"slices"
	"strings"
)

// synonyms are other APIs' words for our fields and parameters, folded.
var synonyms = map[string]string{
	"arguments": "args", "input": "args", "params": "args", "parameters": "args",
	"name": "tool", "toolname": "tool", "function": "tool",
	"inputschema": "schema", "user": "requester", "run": "run_id", "requests": "calls",
	"success": "ok", "result": "output", "error": "output",
	"prompt": "input", "text": "input", "message": "input",
	"timeout": "wait", "nextcursor": "cursor",
}

// unknownName refuses a field or parameter, and points to the one that was probably meant.
func unknownName(what, path, name string, known []string) *problem {
	var fix string
	switch meant := closest(name, known); {
	case fold(name) == "idempotencykey":
		fix = "Send it as the header Idempotency-Key."
	case meant != "":
		fix = fmt.Sprintf("Did you mean %q?", meant)
	case len(known) == 0:
		fix = "Remove it; this route takes none."
	default:
		fix = fmt.Sprintf("Remove it, or use one of: %s.", strings.Join(known, ", "))
	}
	return invalid(path, "There is no %s %q. %s", what, path, fix)
}

func closest(name string, known []string) string {
	name = fold(name)
	for _, candidate := range known {
		if oneSlipApart(name, fold(candidate)) {
			return candidate
		}
	}
	if slices.Contains(known, synonyms[name]) {
		return synonyms[name]
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// oneSlipApart reports whether at most one letter was added, dropped, changed or swapped with the next.
func oneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return (len(a) <= 1 && len(b) <= 1) || (len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0])
}

// clip shortens a name that the caller chose, before it is quoted back.
func clip(name string) string { return fmt.Sprintf("%.40s", name) }
