package record

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// newHost prepares a replica with a working directory of its own.
func (i *installation) newHost(env ...string) *stack.Replica {
	r := i.NewReplica(append(env, "GATEPOST_CONFIG="+filepath.Join(i.Dir, "gatepost.yaml"))...)
	r.Dir = i.T.TempDir()
	return r
}

// serveOn starts a replica, or restarts it with further settings, and uses it.
func (i *installation) serveOn(r *stack.Replica, env ...string) *stack.Replica {
	i.T.Helper()
	if r.Running() {
		r.Stop()
	}
	r.Env = append(r.Env, env...)
	r.Start()
	i.Use(r)
	return r
}

// runOn runs a command on a replica's host, and returns all that it printed. It must end with that status.
func (i *installation) runOn(r *stack.Replica, status int, args ...string) string {
	i.T.Helper()
	command := r.Command(args...)
	output := i.Spawn(command)()
	if got := command.ProcessState.ExitCode(); got != status {
		i.T.Fatalf("%v ended with %d:\n%s", args, got, output)
	}
	return output
}

// awaitFilled waits until a database has been given all that Redis held, as a "file" or as the "named" one.
func (i *installation) awaitFilled(url, as string) {
	i.T.Helper()
	i.awaitSetting(url, "copied", as)
}

func (i *installation) awaitSetting(url, name, value string) {
	i.T.Helper()
	db, err := connect.Open(context.Background(), url, false)
	i.Check(err)
	defer db.Close()
	i.Eventually("the database's setting "+name, func() bool {
		has, _ := db.Setting(i.T.Context(), name)
		return has == value
	})
}

func fileOf(r *stack.Replica) string { return filepath.Join(r.Dir, "gatepost.db") }

// ranAndLeft makes an allowed call, runs it, and waits until it has moved to the archive.
func (i *installation) ranAndLeft(key string) string {
	i.T.Helper()
	id := i.ask(key, "note").ID
	i.finish(id)
	i.Eventually("the request to move", func() bool { return !i.inRedis(id) })
	return id
}

// stillNames checks that a key finds its finished request.
func (i *installation) stillNames(key, id string) {
	i.T.Helper()
	if again := i.ask(key, "note"); again.ID != id || again.Status != "succeeded" {
		i.T.Fatalf("the key of %s gives %s, which is %s", id, again.ID, again.Status)
	}
}

func (i *installation) filesIn(dir string) string {
	entries, err := os.ReadDir(dir)
	i.Check(err)
	var names bytes.Buffer
	for _, entry := range entries {
		names.WriteString(entry.Name() + " ")
	}
	return strings.TrimSpace(names.String())
}
