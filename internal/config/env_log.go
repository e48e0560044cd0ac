package config

import (
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
)

// Logger returns the logger that GATEPOST_LOG_FORMAT and GATEPOST_LOG_LEVEL
// describe. A setting that is wrong has its default here; LoadEnv reports it.
func Logger(w io.Writer) *slog.Logger {
	dotenv, _ := readDotenv()
	r := envReader{lookup: dotenv.beneath(os.Getenv)}
	format, level := r.logging()
	options := &slog.HandlerOptions{Level: level}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func (r *envReader) logging() (format string, level slog.Level) {
	_ = level.UnmarshalText([]byte(r.choice("GATEPOST_LOG_LEVEL", "info", "debug", "warn", "error"))) // it knows all four
	return r.choice("GATEPOST_LOG_FORMAT", "text", "json"), level
}

// choice reads one of a few words, of which the first is the default.
func (r *envReader) choice(name string, words ...string) string {
	word := strings.ToLower(r.plain(name, words[0]))
	if !slices.Contains(words, word) {
		r.fail(name, "is not known; "+suggest(word, words))
		return words[0]
	}
	return word
}
