package python

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const config = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA], decisions: [approve, edit, reject, respond], notify: none}
rules:
  - {name: short leases, tools: ["slow_*"], risk: read_only, lease: 2s}
  - {name: lookups, tools: ["get_*"], risk: read_only}
  - {name: forbidden, tools: [drop_table], action: deny}
`

// errand is something that a Python test wants done in Slack, or to the service.
type errand struct {
	Do, ID string
	Texts  []string
	done   chan struct{}
}

func (e errand) run(s *stack.Stack) {
	defer close(e.done)
	switch e.Do {
	case "Restart":
		s.Replicas[0].Restart()
		return
	case "Question":
		s.Question(s.Ana, e.ID, e.Texts[0])
		return
	case "Approve":
		s.Click(s.Ana, e.ID, e.Do)
	case "Edit":
		s.Edit(s.Ana, e.ID, e.Texts...)
	default:
		s.Answer(s.Ana, e.ID, e.Do, e.Texts[0])
	}
	s.Eventually("the decision", func() bool { return s.Get(e.ID).Status != "pending" })
}

// TestPytest runs the Python tests. Each folder holds those of one environment,
// and the core runs on the oldest Python.
func TestPytest(t *testing.T) {
	for folder, env := range map[string]environment{"core": agentsEnv, "agents": agentsEnv, "langchain": mainEnv, "aws": awsEnv} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			pytest(t, env, folder)
		})
	}
}

func pytest(t *testing.T, env environment, folder string) {
	command := env.python(t)("-m", "pytest", "tests/"+folder)
	s := stack.Start(t, stack.Options{Config: config})

	// The stack may be used only on the test's own goroutine.
	errands := make(chan errand)
	desk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := errand{done: make(chan struct{})}
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		select {
		case errands <- e:
			<-e.done
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(desk.Close)

	var output stack.Output
	command.Stdout, command.Stderr = &output, &output
	command.Env = append(command.Env, "HOME="+s.Dir, "GATEPOST_URL="+s.URL, "GATEPOST_API_KEY="+s.Key, "DESK_URL="+desk.URL)
	defer func() { t.Log(output.String()) }()
	ended := make(chan error, 1)
	go func() { ended <- command.Run() }()
	for {
		select {
		case e := <-errands:
			e.run(s)
		case err := <-ended:
			s.Check(err)
			return
		}
	}
}
