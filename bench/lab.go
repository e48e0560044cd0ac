package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

// lab is one run of the benchmark: what was asked for, and what has been found.
type lab struct {
	scenarios, subjects []string
	rounds              int
	length              time.Duration
	scale               float64
	jsonPath            string
	setup               subject.Setup

	report   report.Report
	progress io.Writer
	started  time.Time
}

func (l *lab) say(format string, args ...any) {
	fmt.Fprintf(l.progress, "%4.0fs  %s\n", time.Since(l.started).Seconds(), fmt.Sprintf(format, args...))
}

// warn also puts its words at the head of the report, so that they go wherever the figures go.
func (l *lab) warn(format string, args ...any) {
	l.say(format, args...)
	l.report.Setting = append(l.report.Setting, "**"+fmt.Sprintf(format, args...)+"**")
}

func (l *lab) scaled(count int) int { return max(1, int(float64(count)*l.scale)) }

// withGatepost gives use a fresh installation.
func (l *lab) withGatepost(ctx context.Context, layout subject.Layout, use func(context.Context, *rig.Rig, *subject.Gatepost) error) error {
	return rig.With(ctx, func(ctx context.Context, r *rig.Rig) error {
		g, err := l.setup.Gatepost(ctx, r, layout)
		if err != nil {
			return err
		}
		return use(ctx, r, g)
	})
}

// besideRelease gives use fresh installations of the checkout and of the last release, in that order.
func (l *lab) besideRelease(ctx context.Context, layout subject.Layout, use func(context.Context, ...*subject.Gatepost) error) error {
	return l.withGatepost(ctx, layout, func(ctx context.Context, _ *rig.Rig, checkout *subject.Gatepost) error {
		layout.Released = true
		return l.withGatepost(ctx, layout, func(ctx context.Context, _ *rig.Rig, released *subject.Gatepost) error {
			return use(ctx, checkout, released)
		})
	})
}

// compares reports whether a subject will be started.
func (l *lab) compares(name string) bool {
	return slices.Contains(l.subjects, name) && (slices.Contains(l.scenarios, "cycle") || slices.Contains(l.scenarios, "bytes"))
}

// checkPrograms names all that is missing before any time is spent.
func (l *lab) checkPrograms() (err error) {
	if _, missing := exec.LookPath("redis-server"); missing != nil {
		err = errors.New("redis-server is not on the path; install Redis 7 or later")
	}
	for _, c := range contenders {
		if c.installed != nil && l.compares(c.name) {
			if missing := c.installed(); missing != nil {
				err = errors.Join(err, fmt.Errorf("%w, or leave %s out of -subjects", missing, strings.ToLower(c.name)))
			}
		}
	}
	return err
}

// describe records what a reader needs in order to repeat the run.
func (l *lab) describe(ctx context.Context) {
	first := func(pattern string, text []byte) string {
		if found := regexp.MustCompile(pattern).FindSubmatch(text); found != nil {
			return string(found[1])
		}
		return "unknown"
	}
	version := func(program string) string {
		output, _ := exec.CommandContext(ctx, program, "--version").Output()
		return first(`(?:Server |v=?)(\d+\.\d+\.\d+)`, output)
	}
	processor, _ := os.ReadFile("/proc/cpuinfo")
	busy, _ := os.ReadFile("/proc/loadavg")
	programs := runtime.Version() + ", Redis " + version("redis-server")
	if l.compares(temporal) {
		programs += ", Temporal server " + version("temporal")
	}
	if l.compares(langGraph) {
		programs += ", Node.js " + version("node")
	}
	l.report.Setting = []string{
		fmt.Sprintf("%d cores (%s, %s), load average %s at the start", runtime.NumCPU(), first(`model name\s*: (.*)`, processor), runtime.GOARCH, first(`(\S+)`, busy)),
		programs,
		l.setup.Durability(),
		fmt.Sprintf("`-rounds %d -time %v -scale %v`; each figure is the median, with the least and the most in brackets", l.rounds, l.length, l.scale),
	}
	if l.setup.Profiles != "" {
		l.warn("The service is being profiled, which slows it")
	}
}
