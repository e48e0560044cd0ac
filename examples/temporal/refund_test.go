package main

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/gatepost-bot/gatepost/internal/testkit/doortest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// TestMain lets the tests start this binary as the example itself.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_EXAMPLE") != "" {
		main()
		return
	}
	stack.Main(m)
}

func example(address, name string) *exec.Cmd {
	command := exec.Command(os.Args[0], "-temporal", address, "-name", name)
	command.Env = []string{"RUN_EXAMPLE=1"}
	return command
}

// devServer starts Temporal, and returns a client and its address.
func devServer(t *testing.T) (engine client.Client, address string) {
	address = testenv.FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	server := exec.CommandContext(t.Context(), testenv.Program(t, "temporal"), "server", "start-dev", "--headless", "--ip", host, "--port", port)
	server.Env = []string{"HOME=" + t.TempDir(), "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	testenv.Eventually(t, "Temporal to serve", func() bool {
		var err error
		engine, err = client.Dial(client.Options{HostPort: address})
		return err == nil
	})
	t.Cleanup(engine.Close)
	return engine, address
}

func TestOnTheDevServer(t *testing.T) {
	engine, address := devServer(t)

	// Each process has a workflow of its own, so only Gatepost's claim keeps two from paying twice.
	t.Run("refund", func(t *testing.T) {
		doortest.Run(t, doortest.Door{Command: func(*stack.Stack) *exec.Cmd { return example(address, rand.Text()) }})
	})

	t.Run("decided while no worker runs", func(t *testing.T) {
		t.Parallel()
		s, name := stack.Start(t, stack.Options{}), rand.Text()
		ledger := filepath.Join(s.Dir, "ledger")
		worker := func() *exec.Cmd {
			command := example(address, name)
			command.Env = append(command.Env, "GATEPOST_URL="+s.URL, "GATEPOST_API_KEY="+s.Key, "LEDGER="+ledger)
			return command
		}
		first := worker()
		s.Check(first.Start())
		t.Cleanup(func() { _ = first.Process.Kill() })
		s.Eventually("the workflow to wait", func() bool {
			state, err := engine.DescribeWorkflow(t.Context(), name, "")
			if err != nil {
				return false
			}
			for _, activity := range state.RawResponse.GetPendingActivities() {
				return activity.GetAttempt() > 1 && activity.GetState() == enums.PENDING_ACTIVITY_STATE_SCHEDULED
			}
			return false
		})
		s.Check(first.Process.Kill())
		_ = first.Wait()

		id := s.List("")[0].ID
		s.Edit(s.Ana, id, "amount", "45")
		s.Await(id, "approved")
		output, err := worker().Output()
		s.Check(err)
		paid, _ := os.ReadFile(ledger)
		if string(paid) != "A-1042 45\n" || !strings.Contains(string(output), "Refunded 45") {
			t.Errorf("the ledger reads %q, after %s", paid, output)
		}
	})
}
