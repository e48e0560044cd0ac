package js

import (
	"encoding/json"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// restate is the real Restate server, with the handler of examples/restate registered.
type restate struct {
	*stack.Stack
	example, ingress, handlerAddr string
	handler                       *exec.Cmd
	handlerOutput                 func() string
}

func startRestate(t *testing.T) *restate {
	sdk(t)
	example := filepath.Join(testenv.Root(), "examples", "restate")
	// The package's own launcher would leave the server running when it is killed.
	servers, _ := filepath.Glob(filepath.Join(example, "node_modules", "@restatedev", "restate-server-"+runtime.GOOS+"-*", "bin", "restate-server"))
	if len(servers) == 0 {
		testenv.Missing(t, "Restate (npm ci --prefix examples/restate)")
	}
	r := &restate{Stack: service(t), example: example, ingress: testenv.FreeAddr(t), handlerAddr: testenv.FreeAddr(t)}
	admin := testenv.FreeAddr(t)
	server := exec.Command(servers[0], "--base-dir", t.TempDir(), "--listen-mode", "tcp", "--default-num-partitions", "1",
		"--bind-ip", "127.0.0.1", "--advertised-host", "127.0.0.1", "--bind-port", portOf(testenv.FreeAddr(t)))
	server.Env = []string{
		"RESTATE_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=1",
		"RESTATE_ADMIN__BIND_ADDRESS=" + admin, "RESTATE_INGRESS__BIND_ADDRESS=" + r.ingress,
	}
	ended := r.Spawn(server)
	t.Cleanup(func() { // before its folder is removed
		_ = server.Process.Kill()
		ended()
	})
	r.startHandler()
	r.post(admin, "/deployments", `{"uri": "http://`+r.handlerAddr+`"}`, "")
	return r
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func (r *restate) startHandler() {
	r.handler = exec.Command(testenv.Node24(r.T), filepath.Join(r.example, "refunds.js"))
	r.handler.Env = []string{"GATEPOST_URL=" + r.URL, "GATEPOST_API_KEY=" + r.Key, "PORT=" + portOf(r.handlerAddr)}
	r.handlerOutput = r.Spawn(r.handler)
}

func (r *restate) killHandler() (output string) {
	r.Check(r.handler.Process.Kill())
	return r.handlerOutput()
}

// post repeats a call until Restate takes it, since its parts become ready one by one.
func (r *restate) post(addr, path, body, key string) (answer json.RawMessage) {
	r.Eventually("Restate to take "+path, func() bool {
		request, err := http.NewRequestWithContext(r.T.Context(), http.MethodPost, "http://"+addr+path, strings.NewReader(body))
		r.Check(err)
		request.Header.Set("Content-Type", "application/json")
		if key != "" {
			request.Header.Set("Idempotency-Key", key)
		}
		response, err := (&http.Client{Timeout: testenv.WaitLimit}).Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode < http.StatusMultipleChoices && json.NewDecoder(response.Body).Decode(&answer) == nil
	})
	return answer
}

// refund starts one, and returns its request and a function that waits for the handler's answer.
func (r *restate) refund(order string) (id string, answer func() string) {
	body := `{"order": "` + order + `", "amount": 80}`
	r.post(r.ingress, "/Refunds/refund/send", body, order)
	r.Eventually("the handler to ask", func() bool { return len(r.List("status=pending")) > 0 })
	return r.List("status=pending")[0].ID, func() string { return string(r.post(r.ingress, "/Refunds/refund", body, order)) }
}

func TestTheRestateExample(t *testing.T) {
	r := startRestate(t)

	id, answer := r.refund("A-1")
	r.Click(r.Ana, id, "Approve")
	r.Contains(answer(), `"refunded":80`)

	id, answer = r.refund("A-2")
	r.Answer(r.Ana, id, "Reject", "Offer a voucher.")
	r.Contains(answer(), `"refused"`, "Offer a voucher.")

	id, answer = r.refund("A-3")
	output := r.killHandler()
	r.Edit(r.Ana, id, "amount", "45")
	r.Await(id, "approved")
	r.startHandler()
	r.Contains(answer(), `"refunded":45`)

	output += r.killHandler()
	r.Contains(output, "Refunding 80 on A-1", "Refunding 45 on A-3, with the idempotency key "+id)
	if refunds, requests := strings.Count(output, "Refunding"), len(r.List("")); refunds != 2 || requests != 3 {
		t.Errorf("%d refunds and %d requests, want 2 and 3:\n%s", refunds, requests, output)
	}
}
