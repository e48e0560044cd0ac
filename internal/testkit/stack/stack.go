// Package stack runs the real binary for tests, on a real redis-server and the
// stand-in for Slack. Its methods end the test when something goes wrong.
package stack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// The API keys are those of the agents "billing", "helper" and "other".
const (
	BillingKey = "k7qm2xw9fz4hb8vd-test-secret"
	HelperKey  = "p3zr8lc5ny1gj6tw-test-secret"
	OtherKey   = "v9dh4sx2mq7bk5ef-test-secret"
)

// Defaults is a config under which Ana or Ben decides every call. Rules may be appended.
const Defaults = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN]}
`

// Options describe a Stack.
type Options struct {
	// Config is the text of gatepost.yaml; Defaults if empty.
	Config string
	// Socket connects Slack through Socket Mode instead of signed HTTP.
	Socket bool
	Slack  slacksim.Config
	// Env holds further NAME=value settings, which win.
	Env []string
	// EvenIfShort runs the test under -short, which skips all others that use a Stack.
	EvenIfShort bool
}

// Stack is one installation. Its workspace has the channels #approvals
// (C0APPROVALS), #finance (C0FINANCE) and #general (C0GENERAL), and four
// members with ids like U0ANA and emails like ana@example.com.
type Stack struct {
	T                 testing.TB
	Sim               *slacksim.Sim
	Ana, Ben, Cy, Dot *slacksim.Person
	Replicas          []*Replica
	// URL is that of the replica in use.
	URL string
	// Dir is the working directory of every command.
	Dir      string
	RedisURL string
	// Key is the API key that calls use; BillingKey at first.
	Key string

	env    []string
	socket bool
}

// Start is Prepare, and one replica.
func Start(t testing.TB, options Options) *Stack {
	t.Helper()
	s := Prepare(t, options)
	s.Use(s.AddReplica())
	return s
}

// Prepare starts Redis and Slack, and writes the config.
func Prepare(t testing.TB, options Options) *Stack {
	t.Helper()
	if !options.EvenIfShort {
		testenv.SkipIfShort(t, "the binary")
	}
	s := &Stack{T: t, Dir: t.TempDir(), RedisURL: testenv.RealRedis(t), Key: BillingKey, socket: options.Socket}
	options.Slack.AckTimeout = cmp.Or(options.Slack.AckTimeout, 30*time.Second) // a busy machine must not fail a test
	if options.Slack.EventRetries == nil {
		options.Slack.EventRetries = []time.Duration{0, time.Second, 5 * time.Second}
	}
	var err error
	s.Sim, err = slacksim.Start(options.Slack)
	s.Check(err)
	t.Cleanup(s.Sim.Close)
	for _, name := range []string{"approvals", "finance", "general"} {
		s.Sim.SetChannel(slacksim.Channel{ID: "C0" + strings.ToUpper(name), Name: name})
	}
	s.Ana, s.Ben, s.Cy, s.Dot = s.Sim.SetUser(User("Ana")), s.Sim.SetUser(User("Ben")), s.Sim.SetUser(User("Cy")), s.Sim.SetUser(User("Dot"))

	transport := "GATEPOST_SLACK_SIGNING_SECRET=" + s.Sim.SigningSecret()
	if options.Socket {
		transport = "GATEPOST_SLACK_APP_TOKEN=" + s.Sim.AppToken()
	}
	s.env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, transport,
		"GATEPOST_REDIS_URL=" + s.RedisURL,
		"GATEPOST_ENCRYPTION_KEYS=" + base64.StdEncoding.EncodeToString(make([]byte, 32)) + ",9j5bbZL/UNyUoGKX64Gq7Ojad7a8LLu2z1PV/yleMRE=", // storetest opens with the first; serve needs one that is random
		"GATEPOST_API_KEYS=billing:" + BillingKey + ",helper:" + HelperKey + ",other:" + OtherKey,
		"GATEPOST_SLACK_BOT_TOKEN=" + s.Sim.BotToken(), "GATEPOST_SLACK_API_URL=" + s.Sim.APIURL(),
	}, options.Env...)
	s.WriteConfig(cmp.Or(options.Config, Defaults))
	return s
}

// User is the account of a fictional member with this first name.
func User(name string) slacksim.User {
	lower := strings.ToLower(name)
	return slacksim.User{ID: "U0" + strings.ToUpper(name), Name: lower, RealName: name + " Example", Email: lower + "@example.com"}
}

// OverBothTransports runs a test in parallel over signed HTTP and over Socket Mode.
func OverBothTransports(t *testing.T, options Options, test func(t *testing.T, s *Stack)) {
	t.Parallel()
	for name, socket := range map[string]bool{"http": false, "socket": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := options
			options.Socket = socket
			test(t, Start(t, options))
		})
	}
}

// Use sends API calls, and Slack's HTTP deliveries, to a replica.
func (s *Stack) Use(r *Replica) {
	if s.URL = r.URL; !s.socket {
		s.Sim.DeliverTo(r.URL)
	}
}

// Command prepares the binary with the service's settings.
func (s *Stack) Command(args ...string) *exec.Cmd {
	path, err := build()
	s.Check(err)
	command := exec.Command(path, args...)
	command.Dir, command.Env, command.WaitDelay = s.Dir, append([]string{}, s.env...), time.Second
	return command
}

// Run runs a command to its end.
func (s *Stack) Run(args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	command := s.Command(args...)
	command.Stdout, command.Stderr = &out, &errs
	_ = command.Run()
	return out.String(), errs.String(), command.ProcessState.ExitCode()
}

// Spawn starts a program that ends with the test at the latest. finish waits for its end, and gives its output.
func (s *Stack) Spawn(command *exec.Cmd) (finish func() string) {
	var output Output
	var ended atomic.Bool
	command.Stdout, command.Stderr, command.WaitDelay = &output, &output, time.Second
	s.Check(command.Start())
	go func() {
		_ = command.Wait()
		ended.Store(true)
	}()
	s.T.Cleanup(func() {
		if _ = command.Process.Kill(); s.T.Failed() {
			s.T.Logf("the program printed:\n%s", output.String())
		}
	})
	return func() string {
		s.T.Helper()
		s.Eventually("the program to end", ended.Load)
		return output.String()
	}
}

// WriteConfig replaces gatepost.yaml.
func (s *Stack) WriteConfig(text string) {
	s.Check(os.WriteFile(filepath.Join(s.Dir, "gatepost.yaml"), []byte(text), 0o600))
}

// Reload writes a config, and waits until each running replica has taken or refused it.
func (s *Stack) Reload(text string) {
	s.T.Helper()
	s.WriteConfig(text)
	for _, r := range s.Replicas {
		if r.Running() {
			r.Reload()
		}
	}
}

// Check ends the test on an error.
func (s *Stack) Check(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Eventually waits until done reports true.
func (s *Stack) Eventually(what string, done func() bool) {
	s.T.Helper()
	testenv.Eventually(s.T, what, done)
}

// Context returns a context for one wait, which ends a hung test.
func (s *Stack) Context() context.Context {
	ctx, cancel := context.WithTimeout(s.T.Context(), testenv.WaitLimit)
	s.T.Cleanup(cancel)
	return ctx
}

var buildDir string

// Main is the TestMain of a package that uses the binary. It removes the binary afterwards.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "gatepost-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	// These tests mostly wait for timers. An explicit -parallel is parsed later, and wins.
	_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0))))
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("GATEPOST_TEST_BINARY"); path != "" {
		_, err := os.Stat(path)
		return path, err
	}
	if buildDir == "" {
		return "", fmt.Errorf("call stack.Main from TestMain")
	}
	// go test repeats a cached result unless a file that the test looked at has changed,
	// so this looks at every file that the binary may be built from.
	err := filepath.WalkDir(testenv.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return nil
	})
	path := filepath.Join(buildDir, "gatepost")
	command := exec.Command("go", "build", "-o", path, "./cmd/gatepost")
	command.Dir = testenv.Root()
	if output, failure := command.CombinedOutput(); failure != nil {
		err = fmt.Errorf("%w\n%s", failure, output)
	}
	return path, err
})

// Binary returns the path of the gatepost command: $GATEPOST_TEST_BINARY, or one built for this test run.
// Under -short it skips the test.
func Binary(t testing.TB) string {
	t.Helper()
	testenv.SkipIfShort(t, "the binary")
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Replica is one `gatepost serve`. It keeps its address when it restarts.
type Replica struct {
	URL string
	// Env holds NAME=value settings of this replica alone, for its next start.
	Env []string
	// Program and Dir, if set, stand for today's binary and the stack's folder, as on a host of its own.
	Program, Dir string

	stack   *Stack
	process *exec.Cmd
	exited  chan struct{}
	log     Output
}

// Output collects what a process writes, and may be read meanwhile.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// AddReplica starts another replica. Slack and the API keep using the first until Use says otherwise.
func (s *Stack) AddReplica(env ...string) *Replica {
	s.T.Helper()
	r := s.NewReplica(env...)
	r.Start()
	return r
}

// NewReplica is AddReplica without the start.
func (s *Stack) NewReplica(env ...string) *Replica {
	r := &Replica{URL: "http://" + testenv.FreeAddr(s.T), Env: env, stack: s}
	s.Replicas = append(s.Replicas, r)
	s.T.Cleanup(func() {
		r.Kill()
		s.CheckNoCrash(r.Log())
		if s.T.Failed() {
			s.T.Logf("the log of %s:\n%s", r.URL, r.Log())
		}
	})
	return r
}

// Command prepares the replica's program with its settings.
func (r *Replica) Command(args ...string) *exec.Cmd {
	command := r.stack.Command(args...)
	command.Path, command.Dir = cmp.Or(r.Program, command.Path), cmp.Or(r.Dir, command.Dir)
	command.Env = append(append(command.Env, r.Env...), "GATEPOST_LISTEN="+strings.TrimPrefix(r.URL, "http://"))
	return command
}

// Start starts a replica that is not running, and waits until it serves.
func (r *Replica) Start() {
	s := r.stack
	s.T.Helper()
	starts, connections := strings.Count(r.Log(), "msg=serving"), s.Sim.Connections()
	process, exited := r.Command("serve"), make(chan struct{})
	process.Stderr = &r.log
	s.Check(process.Start())
	r.process, r.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	s.Eventually("the replica to serve", func() bool {
		if !r.Running() {
			s.T.Fatalf("the replica exited:\n%s", r.Log())
		}
		return strings.Count(r.Log(), "msg=serving") > starts && (!s.socket || s.Sim.Connections() >= connections+connectionsEach)
	})
}

// connectionsEach is how many Socket Mode connections a replica holds.
const connectionsEach = 2

// Running reports whether the process is alive.
func (r *Replica) Running() bool {
	select {
	case <-r.exited:
		return false
	default:
		return r.process != nil
	}
}

// Signal sends a signal to the process.
func (r *Replica) Signal(signal os.Signal) { _ = r.process.Process.Signal(signal) }

// Reload sends SIGHUP, and waits until the replica has taken or refused its config file.
func (r *Replica) Reload() {
	r.stack.T.Helper()
	reloads := func() int {
		return strings.Count(r.Log(), "reloaded the config") + strings.Count(r.Log(), "the old one stays")
	}
	before := reloads()
	r.Signal(syscall.SIGHUP)
	r.stack.Eventually("the reload", func() bool { return reloads() > before })
}

// Kill ends the process as kill -9 does.
func (r *Replica) Kill() { r.end(syscall.SIGKILL) }

// Stop asks the process to end, and returns its exit status.
func (r *Replica) Stop() int {
	r.end(syscall.SIGTERM)
	return r.process.ProcessState.ExitCode()
}

func (r *Replica) end(signal os.Signal) {
	if !r.Running() {
		return
	}
	s := r.stack
	others := max(s.Sim.Connections()-connectionsEach, 0)
	r.Signal(signal)
	<-r.exited
	s.Eventually("Slack to notice", func() bool { return s.Sim.Connections() <= others })
}

// Restart is kill -9 and a new start.
func (r *Replica) Restart() {
	r.Kill()
	r.Start()
}

// Log is all that the replica has logged, over all of its starts.
func (r *Replica) Log() string { return r.log.String() }

// CheckNoCrash fails the test if a log tells of a panic or a data race.
func (s *Stack) CheckNoCrash(log string) {
	s.T.Helper()
	if testenv.Crashed(log) {
		s.T.Errorf("a program raced or panicked:\n%s", log)
	}
}
