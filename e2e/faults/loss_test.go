//go:build linux

package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// These faults lose writes that were acknowledged, and so strike only in the rounds that are judged for it.

// awaitProgress returns once a few more errands have ended.
func (b blow) awaitProgress() error {
	enough := len(b.ended.all()) + narrowest
	return await("errands to end", func() bool { return len(b.ended.all()) >= enough || b.hopeless() })
}

// loseInRedis takes a snapshot, lets work go on, freezes an agent, and then has Redis forget. Nobody runs restore.
func loseInRedis(forget func(blow, *server) error) func(blow) error {
	return func(b blow) error {
		only, suspect := b.redis.shards[0][0], agentName(suspectAgent)
		if err := only.client.Save(background).Err(); err != nil {
			return err
		}
		snapshot, err := os.ReadFile(only.snapshot())
		if err != nil {
			return err
		}
		defer func() { b.redis.backups = append(b.redis.backups, snapshot) }()
		b.hold()
		if err := b.awaitProgress(); err != nil {
			return err
		}
		return b.whileFrozen(suspect, func() error {
			stopped := b.prepare(suspect, false)
			stopped[0].rule = note
			b.launch(stopped)
			if err := forget(b, only); err != nil {
				return err
			}
			// These agents never heard how their calls ended.
			for _, calls := range b.ended.takeLast(2 * narrowest) {
				b.launchAgain(calls)
			}
			err := b.awaitProgress()
			b.hold()
			return err
		})
	}
}

func (s *server) snapshot() string { return filepath.Join(s.dir, "dump.rdb") }

func rollBack(_ blow, s *server) error {
	s.kill()
	return s.start()
}

func flush(_ blow, s *server) error { return s.client.FlushAll(background).Err() }

// loadOlderBackup goes back to before an earlier loss, if there was one.
func loadOlderBackup(b blow, s *server) error {
	s.kill()
	if backups := b.redis.backups; len(backups) > 0 {
		if err := os.WriteFile(s.snapshot(), backups[b.dice.IntN(len(backups))], 0o600); err != nil {
			return err
		}
	}
	return s.start()
}

// restoreDatabase goes back to a backup that lacks some of the archive. The operator
// first starts the service without `gatepost restore`, and no call may start then.
func restoreDatabase(b blow) error {
	load, err := b.database.backUp()
	if err != nil {
		return err
	}
	time.Sleep(store.ArchiveAfter + time.Second)
	f := freeze{}
	stop := func() error {
		for _, r := range b.replicas {
			r.kill()
		}
		return nil
	}
	start := func() error { return restartAll(b.replicas, b.binary) }
	return inTurn(
		b.awaitProgress, stop, load,
		func() error {
			f.asked, f.bound = time.Now(), time.Now()
			for _, w := range b.workers { // so that none retries old work, whose key may be lost
				if err := w.restart(); err != nil {
					return err
				}
			}
			return nil
		},
		start, func() error { b.hold(); return nil }, stop,
		func() error { return execute(b.command("restore")) },
		func() error { b.lastRestore = time.Now(); return nil },
		start, func() error { b.hold(); return b.lift(f) }, b.awaitProgress,
	)
}

// command is an operator's.
func (r *round) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(r.life, r.binary, args...)
	command.Env, command.Dir = r.env, r.t.TempDir()
	return command
}
