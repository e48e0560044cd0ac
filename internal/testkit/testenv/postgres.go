package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Postgres is a real PostgreSQL server for one test. It keeps its address and its data when it restarts.
type Postgres struct {
	// URL names its database "postgres".
	URL string

	t         testing.TB
	bin, data string
}

// StartPostgres makes a cluster in a new folder, and starts it with extra lines in its config.
func StartPostgres(t testing.TB, config ...string) *Postgres {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl") // which Debian keeps off the path
	slices.Reverse(debian)
	program, err := filepath.EvalSymlinks(Program(t, append([]string{"pg_ctl"}, debian...)...))
	if err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "gatepost-postgres") // not t.TempDir, which another user could not enter
	if err != nil {
		t.Fatal(err)
	}
	addr := FreeAddr(t)
	p := &Postgres{URL: "postgres://gatepost@" + addr + "/postgres?sslmode=disable", t: t, bin: filepath.Dir(program), data: filepath.Join(dir, "data")}
	t.Cleanup(func() {
		_ = p.Command("pg_ctl", "stop", "-D", p.data, "-m", "immediate").Run()
		_ = os.RemoveAll(dir)
	})
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	p.run("initdb", "-D", p.data, "-U", "gatepost", "-A", "trust", "-E", "UTF8", "--no-sync")
	host, port, _ := net.SplitHostPort(addr)
	file, err := os.OpenFile(filepath.Join(p.data, "postgresql.conf"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, line := range append([]string{"listen_addresses = '" + host + "'", "port = " + port, "unix_socket_directories = ''", "shared_buffers = 32MB"}, config...) {
		if _, err := file.WriteString(line + "\n"); err != nil {
			t.Fatal(err)
		}
	}
	p.Start()
	return p
}

// Command prepares one of PostgreSQL's programs. They refuse to run as root.
func (p *Postgres) Command(program string, args ...string) *exec.Cmd {
	words := append([]string{filepath.Join(p.bin, program)}, args...)
	if os.Geteuid() == 0 {
		words = append([]string{"runuser", "-u", "nobody", "--"}, words...)
	}
	command := exec.Command(words[0], words[1:]...)
	command.Dir = filepath.Dir(p.data)
	return command
}

func (p *Postgres) run(program string, args ...string) {
	p.t.Helper()
	if output, err := p.Command(program, args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(p.data + ".log")
		p.t.Fatalf("%s: %v\n%s%s", program, err, output, log)
	}
}

// Start returns once the server takes connections.
func (p *Postgres) Start() {
	p.t.Helper()
	p.run("pg_ctl", "start", "-D", p.data, "-l", p.data+".log", "-w", "-t", "180")
}

// Kill ends the server at once, as a crash would.
func (p *Postgres) Kill() {
	p.t.Helper()
	p.run("pg_ctl", "stop", "-D", p.data, "-m", "immediate", "-w")
}

// EachDatabase runs a test in parallel on a new SQLite file and on a new PostgreSQL server, each given by its URL.
func EachDatabase(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, "sqlite:"+filepath.Join(t.TempDir(), "record.db"))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, StartPostgres(t).URL)
	})
}
