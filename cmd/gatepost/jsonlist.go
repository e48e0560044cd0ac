package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
)

// jsonList prints what printJSON would for a list, one item at a time.
type jsonList[T any] struct {
	out io.Writer
	// member, if set, makes the list the first member of an object, under this name.
	member string
	count  int
	err    error
}

func (l *jsonList[T]) write(text string) error {
	if l.member != "" {
		if text = strings.ReplaceAll(text, "\n", "\n  "); l.count == 0 {
			text = fmt.Sprintf("{\n  %q: %s", l.member, text)
		}
	}
	if l.err == nil {
		_, l.err = io.WriteString(l.out, text)
	}
	return l.err
}

func (l *jsonList[T]) Add(item T) error {
	var alone bytes.Buffer
	l.err = cmp.Or(l.err, printJSON(&alone, []T{item}))
	text := strings.TrimSuffix(alone.String(), "\n]\n")
	if l.count > 0 {
		text = "," + strings.TrimPrefix(text, "[")
	}
	err := l.write(text)
	l.count++
	return err
}

func (l *jsonList[T]) Close() error { return l.end("\n") }

// closeBefore ends a list that is a member, and then its object with the members of rest.
func (l *jsonList[T]) closeBefore(rest any) error {
	var others bytes.Buffer
	l.err = cmp.Or(l.err, printJSON(&others, rest))
	return l.end("," + strings.TrimPrefix(others.String(), "{"))
}

func (l *jsonList[T]) end(after string) error {
	bracket := "\n]"
	if l.count == 0 {
		bracket = "[]"
	}
	if l.write(bracket) == nil {
		_, l.err = io.WriteString(l.out, after)
	}
	return l.err
}
