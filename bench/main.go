// Command bench measures Gatepost beside its peers, and against its targets.
// docs/internals/performance.md gives the method. It needs Linux and redis-server.
//
//	go run -C bench . -help
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

type scenario struct {
	name string
	run  func(*lab, context.Context) error
}

var scenarios = []scenario{
	{"cycle", (*lab).cycle},
	{"bytes", (*lab).bytes},
	{"allowed", (*lab).allowed},
	{"release", (*lab).release},
	{"hook", (*lab).hook},
	{"history", (*lab).history},
	{"backlog", (*lab).backlog},
	{"storm", (*lab).storm},
	{"steps", (*lab).steps},
	{"cluster", (*lab).cluster},
}

func main() {
	// The driver shares the cores with what it measures, and its heap is so small that it would collect all the time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if stop(); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run goes on after a scenario fails, and reports what the others found. A missed target is no error.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	l, err := parse(args, stderr)
	if err != nil {
		return err
	}
	if err := l.checkPrograms(); err != nil {
		return err
	}
	l.describe(ctx)
	for _, s := range scenarios {
		if slices.Contains(l.scenarios, s.name) && ctx.Err() == nil {
			l.say("%s", s.name)
			if failure := s.run(l, ctx); failure != nil {
				l.warn("The scenario %s failed, so its figures are incomplete", s.name)
				err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
			}
		}
	}
	l.say("done")
	fmt.Fprint(stdout, l.report.Markdown())
	if l.jsonPath != "" {
		data, failure := json.MarshalIndent(l.report, "", "  ")
		err = errors.Join(err, failure, os.WriteFile(l.jsonPath, data, 0o600))
	}
	return errors.Join(err, ctx.Err())
}

func parse(args []string, stderr io.Writer) (*lab, error) {
	l := &lab{progress: stderr, started: time.Now()}
	for _, s := range scenarios {
		l.scenarios = append(l.scenarios, s.name)
	}
	for _, c := range contenders {
		l.subjects = append(l.subjects, c.name)
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	choose(flags, "run", "scenarios", &l.scenarios)
	choose(flags, "subjects", "subjects to compare", &l.subjects)
	flags.IntVar(&l.rounds, "rounds", 5, "how often each subject takes its turn")
	flags.DurationVar(&l.length, "time", 4*time.Second, "how long a rate is measured in each round")
	flags.Float64Var(&l.scale, "scale", 1, "a factor on the numbers of requests, runs and long polls")
	flags.BoolVar(&l.setup.Fsync, "fsync", false, "have every store sync each commit to disk")
	flags.StringVar(&l.jsonPath, "json", "", "also write the figures of every round to this `file`")
	flags.StringVar(&l.setup.Binary, "binary", "", "measure this gatepost `file`, and not the checkout's")
	flags.StringVar(&l.setup.Profiles, "profile", "", "write the service's CPU and heap profiles to this `folder`")
	switch err := flags.Parse(args); {
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag; choose scenarios with -run", flags.Arg(0))
	case l.rounds < 1 || l.length <= 0 || !(l.scale > 0 && l.scale <= 5):
		return nil, errors.New("-rounds, -time and -scale must be above 0, and -scale at most 5")
	case l.setup.Binary != "" && l.setup.Profiles != "":
		return nil, errors.New("-profile builds a binary of its own; leave out -binary")
	}
	return l, nil
}

// choose adds a flag that narrows a list of names.
func choose(flags *flag.FlagSet, name, what string, chosen *[]string) {
	known := *chosen
	all := strings.ToLower(strings.Join(known, ","))
	flags.Func(name, fmt.Sprintf("a `list` of the %s (default %s)", what, all), func(list string) error {
		*chosen = nil
		for word := range strings.SplitSeq(list, ",") {
			i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, word) })
			if i < 0 {
				return fmt.Errorf("%q is not one of %s", word, all)
			}
			*chosen = append(*chosen, known[i])
		}
		return nil
	})
}
