package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

// interrupted words the end of a pass by a signal.
func interrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; run the command again to finish")
	}
	return err
}

// reportUnreadable names the records that a command had to leave out, and fails it.
func reportUnreadable(out io.Writer, unreadable []error, advice string) error {
	const most = 20
	for _, err := range unreadable[:min(len(unreadable), most)] {
		fmt.Fprintln(out, err)
	}
	if left := len(unreadable) - most; left > 0 {
		fmt.Fprintf(out, "… and %d more\n", left)
	}
	fmt.Fprintf(out, "%s could not be read. %s\n", figures.Count(len(unreadable), "record"), advice)
	return exitStatus(1)
}
