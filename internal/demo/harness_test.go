package demo_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestMain(m *testing.M) { stack.Main(m) }

// visit is one `gatepost demo`, used as its page uses it.
type visit struct {
	*testing.T
	url            string
	stdout, stderr stack.Output
	// stop presses Ctrl-C, and checks that the demo ends well and has logged nothing.
	stop func()
	// mayLog is a part of the one line that the demo may log, or "".
	mayLog string
}

// command finds no other program and no setting, as on a machine that has only Go.
func command(t *testing.T, args ...string) *exec.Cmd {
	demo := exec.Command(stack.Binary(t), append([]string{"demo"}, args...)...)
	demo.Dir, demo.Env = t.TempDir(), []string{"PATH="}
	return demo
}

func start(t *testing.T, args ...string) *visit {
	t.Helper()
	v, process := &visit{T: t}, command(t, append(args, "--listen", "127.0.0.1:0")...)
	process.Stdout, process.Stderr = &v.stdout, &v.stderr
	v.check(process.Start())
	exited := make(chan struct{})
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	ended := func() bool {
		select {
		case <-exited:
			return true
		default:
			return false
		}
	}
	v.stop = func() {
		_ = process.Process.Signal(os.Interrupt)
		testenv.Eventually(t, "the demo to end", ended)
		log := v.stderr.String()
		expected := v.mayLog != "" && strings.Count(log, "\n") == 1 && strings.Contains(log, v.mayLog)
		if !process.ProcessState.Success() || log != "" && !expected {
			t.Errorf("the demo ended with %v, and logged:\n%s", process.ProcessState, &v.stderr)
		}
	}
	t.Cleanup(func() {
		defer func() { _ = process.Process.Kill() }()
		v.stop()
	})
	testenv.Eventually(t, "the greeting", func() bool { return ended() || strings.Contains(v.stdout.String(), "Ctrl-C") })
	v.url = v.printed(`Open (\S+)`)
	return v
}

func (v *visit) check(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

// printed returns the pattern's group, from the greeting.
func (v *visit) printed(pattern string) string {
	v.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(v.stdout.String())
	if found == nil {
		v.Fatalf("%s is missing from:\n%s", pattern, &v.stdout)
	}
	return found[1]
}

// send takes headers as names and values in turn.
func (v *visit) send(method, path, body string, headers ...string) (status int, answer []byte) {
	v.Helper()
	request, err := http.NewRequestWithContext(v.Context(), method, v.url+path, strings.NewReader(body))
	v.check(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	v.check(err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	v.check(err)
	return response.StatusCode, answer
}

func fetch[T any](v *visit, method, path, body string, headers ...string) (value T) {
	v.Helper()
	status, answer := v.send(method, path, body, headers...)
	if status >= http.StatusMultipleChoices {
		v.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	v.check(json.Unmarshal(answer, &value))
	return value
}

type panel struct {
	Own    struct{ Ask, Wait, Claim string }
	Ledger struct {
		Balance string
		Entries []struct{ What, Amount string }
	}
}

func (v *visit) panel() panel { return fetch[panel](v, "GET", "/panel/state", "") }

// ledgerHolds waits for as many entries as it is given, and checks them.
func (v *visit) ledgerHolds(want ...string) {
	v.Helper()
	testenv.Eventually(v, "the ledger", func() bool { return len(v.panel().Ledger.Entries) >= len(want) })
	var got []string
	for _, entry := range v.panel().Ledger.Entries {
		got = append(got, strings.TrimSpace(entry.What+" "+entry.Amount))
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		v.Fatalf("the ledger holds %q, want %q", got, want)
	}
}

type screen struct {
	Personas    []string
	Users       []slacksim.User
	Channels    []slacksim.Channel
	Messages    map[string][]slacksim.Message
	Modal, Home *slacksim.View
}

func (v *visit) screen(as string) screen { return fetch[screen](v, "GET", "/ui/state?as="+as, "") }

func (v *visit) play(scenario string) slacksim.Message {
	v.Helper()
	return fetch[slacksim.Message](v, "POST", "/panel/play/"+scenario, "")
}

// sees waits for a message that passes the filters.
func (v *visit) sees(as string, filters ...slacksim.Filter) (found slacksim.Message) {
	v.Helper()
	testenv.Eventually(v, "a message", func() bool {
		for _, messages := range v.screen(as).Messages {
			for _, found = range messages {
				if passes(found, filters) {
					return true
				}
			}
		}
		return false
	})
	return found
}

func passes(m slacksim.Message, filters []slacksim.Filter) bool {
	return len(filters) == 0 || filters[0](m) && passes(m, filters[1:])
}

func clickBody(as string, on slacksim.Surface, label string) string {
	click := map[string]string{"as": as}
	switch on := on.(type) {
	case slacksim.Message:
		click["channel"], click["ts"] = on.Channel, on.TS
	case slacksim.View:
		click["view"] = on.ID
	}
	for _, button := range on.Buttons() {
		if button.Label == label {
			click["blockId"], click["actionId"], click["value"] = button.BlockID, button.ActionID, button.Value
		}
	}
	body, _ := json.Marshal(click)
	return string(body)
}

// click tries again where the card was redrawn between the look and the click.
func (v *visit) click(as string, card slacksim.Message, label string) {
	v.Helper()
	testenv.Eventually(v, "a click on "+label, func() bool {
		return v.act("click", clickBody(as, v.sees(as, slacksim.Is(card), slacksim.HasButton(label)), label)) == ""
	})
}

func (v *visit) act(action, body string) (problem string) {
	v.Helper()
	return fetch[struct{ Problem string }](v, "POST", "/ui/"+action, body).Problem
}
