package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/server"
)

// operator is what the commands that work on the service's Redis start from.
type operator struct {
	config *config.File
	store  *store.Store
	gate   *approvals.Service
}

// openOperator reads the service's environment and config, and connects to its
// Redis. The caller closes it.
func openOperator(ctx context.Context) (operator, error) { return operatorOn(ctx, server.OpenStore) }

func operatorOn(ctx context.Context, open func(context.Context, environ.Env) (*store.Store, error)) (operator, error) {
	env, err := environ.LoadStoreEnv()
	if err != nil {
		return operator{}, err
	}
	file, _, err := loadPolicyFile(env.ConfigPath, config.Inspect)
	if err != nil {
		return operator{}, err
	}
	db, err := open(ctx, env)
	if err != nil {
		return operator{}, err
	}
	return operator{config: file, store: db, gate: server.NewGate(db, env, file)}, nil
}

func (op operator) Close() error { return op.store.Close() }

// using makes a RunE of a function that needs what open gives, which is closed afterwards.
func using[T io.Closer](open func(context.Context) (T, error), run func(*cobra.Command, []string, T) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		opened, err := open(cmd.Context())
		if err != nil {
			return err
		}
		defer opened.Close()
		return run(cmd, args, opened)
	}
}

// openStore is openOperator for a command that needs no config.
func openStore(ctx context.Context) (*store.Store, error) {
	env, err := environ.LoadStoreEnv()
	if err != nil {
		return nil, err
	}
	return server.OpenStore(ctx, env)
}

// periodFlags choose the part of the record that a command reads.
type periodFlags struct{ since, until string }

func (p *periodFlags) register(cmd *cobra.Command, since string) {
	cmd.Flags().StringVar(&p.since, "since", since, "start at this `TIME`: an age like 12h, 30d or 4w, a date in UTC, or RFC 3339")
	cmd.Flags().StringVar(&p.until, "until", "", "stop before this `TIME` (default now)")
}

func (p *periodFlags) parse(now time.Time) (history.Period, error) {
	return history.ParsePeriod(p.since, p.until, now)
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

// formatEndings are the endings of file names that promise a format. Others, such as .txt or a date, promise none.
var formatEndings = strings.Fields(`.csv .tsv .tab .jsonl .ndjson .json .html .htm .xhtml .mhtml .xml .yaml .yml .toml .md .rtf .pdf
	.xlsx .xlsm .xlsb .xls .ods .numbers .docx .doc .odt .pages .pptx .ppt .odp .png .jpg .jpeg .gif .webp .svg
	.parquet .avro .orc .arrow .sql .sqlite .sqlite3 .db .gz .tgz .bz2 .xz .zst .lz4 .br .zip .7z .rar .tar .gpg .pgp .age`)

// checkFileName refuses a name that promises another format than is written. fitting are that format's endings.
func checkFileName(flag, path, format string, fitting ...string) error {
	if ending := strings.ToLower(filepath.Ext(path)); slices.Contains(formatEndings, ending) && !slices.Contains(fitting, ending) {
		return fmt.Errorf("%s: the name ends in %s, but the file would hold %s; end it in %s", flag, ending, format, fitting[0])
	}
	return nil
}
