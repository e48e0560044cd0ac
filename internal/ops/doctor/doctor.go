// Package doctor checks an installation, and says how to fix what is wrong.
package doctor

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// Level is how a check went.
type Level string

// The levels of a finding. Only Fail keeps Gatepost from working.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "FAIL"
)

// Finding is the result of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

type reporter func(Finding)

func (report reporter) say(level Level, subject, format string, args ...any) {
	report(Finding{Level: level, Subject: subject, Message: fmt.Sprintf(format, args...)})
}

// Examine runs every check whose settings could be read, and reports each as it ends.
func Examine(ctx context.Context, found func(Finding)) {
	report := reporter(found)
	env, err := config.LoadEnv()
	if err != nil {
		report.say(Fail, "environment", "%v", err)
	} else {
		report.say(OK, "environment", "every setting is there")
	}
	if err == nil && env.SealsWithGuessableKey() {
		report.say(Warn, "environment", "the first key in GATEPOST_ENCRYPTION_KEYS could be guessed; finish the steps in `gatepost keys reseal --help`")
	}
	file, err := config.LoadCurrent(env.ConfigPath)
	if err != nil {
		report.say(Fail, "config", "%v", err)
	} else {
		report.say(OK, "config", "%s is valid", env.ConfigPath)
		for _, warning := range file.Warnings {
			report.say(Warn, "config", "%s", warning)
		}
	}
	if env.RedisURL != "" && len(env.EncryptionKeys) > 0 {
		examineRedis(ctx, env, report)
	}
	if env.SlackBotToken != "" {
		examineSlack(ctx, env, file, report)
	}
	if file != nil {
		examineServers(ctx, file, report)
	}
}

func examineRedis(ctx context.Context, env config.Env, report reporter) {
	s, err := server.OpenStore(ctx, env)
	var warnings []string
	if err == nil {
		defer s.Close()
		warnings, err = s.Inspect(ctx)
	}
	if err != nil {
		report.say(Fail, "redis", "%v", err)
		return
	}
	report.say(OK, "redis", "it answers, and the encryption keys fit")
	for _, warning := range warnings {
		report.say(Warn, "redis", "%s", warning)
	}
}

func examineServers(ctx context.Context, file *config.File, report reporter) {
	pool := tools.NewPool(func() map[string]config.Server { return file.Servers }, slog.New(slog.DiscardHandler))
	defer pool.Close()
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		if conn, err := pool.Connect(ctx, name); err != nil {
			report.say(Fail, "server", "%v", err)
		} else {
			report.say(OK, "server", "%s offers %d tools", name, len(conn.Tools))
		}
	}
}
