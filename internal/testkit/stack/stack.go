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
