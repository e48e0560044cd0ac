package observe

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func scrape(s *stack.Stack, replica *stack.Replica) string {
	return s.Send(http.MethodGet, replica.URL+"/metrics", "", "Authorization", "").Body
}

// sample is the value of a series, or -1 if there is none.
func sample(scraped, series string) float64 {
	for line := range strings.Lines(scraped) {
		if text, found := strings.CutPrefix(line, "gatepost_"+series+" "); found {
			value, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value
		}
	}
	return -1
}

func TestMetricsAndLogsFollowRequests(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: rules, Env: []string{"GATEPOST_LOG_LEVEL=debug"}})
	replica := s.Replicas[0]
	lost := s.Ask("get_order", args, `"claimant": "gone"`)
	approved, rejected, waiting := s.Ask("refund", args), s.Ask("refund", args), s.Ask("refund", args)
	s.Click(s.Cy, approved.ID, "Approve")
	s.Click(s.Ana, approved.ID, "Approve")
	s.Claim(approved.ID, "worker")
	s.Report(approved.ID, "worker", true)
	s.Answer(s.Ana, rejected.ID, "Reject", canary)
	s.Card(waiting.ID)
	s.Send("BREW", "/"+canary, "")
	s.Send(http.MethodGet, "/v1/requests/"+canary, "", "Authorization", "Bearer "+canary)
	s.Await(lost.ID, "unknown")
	s.Eventually("the log to say so", func() bool { return strings.Contains(replica.Log(), "level=WARN msg=unknown request="+lost.ID) })

	scraped := scrape(s, replica)
	for series, want := range map[string]float64{
		`redis_up`:                                                       1,
		`requests_pending{agent="billing"}`:                              1,
		`requests_pending{agent="other"}`:                                0,
		`oldest_pending_age_seconds{agent="other"}`:                      0,
		`requests_unknown{agent="billing"}`:                              1,
		`requests_total{rule="refunds"}`:                                 3,
		`decisions_total{by="person",decision="approve",rule="refunds"}`: 1,
		`decisions_total{by="person",decision="reject",rule="refunds"}`:  1,
		`decisions_total{by="policy",decision="approve",rule="lookups"}`: 1,
		`time_to_decision_seconds_count{rule="refunds"}`:                 2,
		`time_to_decision_seconds_count{rule="lookups"}`:                 -1,
		`outcomes_total{rule="refunds",status="succeeded"}`:              1,
		`outcomes_total{rule="lookups",status="unknown"}`:                1,
		`refusals_total`:                                             1,
		`delivery_failures_total{to="slack"}`:                        0,
		`http_responses_total{code="201",route="/v1/requests"}`:      4,
		`http_responses_total{code="401",route="/v1/requests/{id}"}`: 1,
		`http_responses_total{code="404",route="other"}`:             1,
	} {
		if got := sample(scraped, series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	for _, series := range []string{`oldest_pending_age_seconds{agent="billing"}`, `job_lag_seconds_count{kind="post"}`} {
		if got := sample(scraped, series); got <= 0 || got > 3600 {
			t.Errorf("%s is %v", series, got)
		}
	}
	s.Contains(replica.Log(),
		"level=INFO msg=decided request="+approved.ID+" agent=billing tool=refund rule=refunds status=approved actor=U0ANA decision=approve\n",
		"level=INFO msg=finished request="+approved.ID, "level=INFO msg=refused request="+approved.ID, "route=/v1/requests/{id}/claim code=200")
	version, _, _ := s.Run("version")
	s.Contains(scraped, `gatepost_build_info{version="`+strings.Fields(version)[1]+`"} 1`)
	s.Lacks(scraped+replica.Log(), canary, stack.BillingKey, "BREW", "trace_id")

	t.Run("the alerts use only these metrics", func(t *testing.T) {
		alerts, err := os.ReadFile("../../deploy/alerts.yaml")
		s.Check(err)
		for _, name := range regexp.MustCompile(`gatepost_\w+`).FindAllString(string(alerts), -1) {
			if !strings.Contains(scraped, "# TYPE "+name+" ") {
				t.Errorf("there is no metric %s", name)
			}
		}
	})
	t.Run("promtool finds no fault", func(t *testing.T) {
		lint := exec.Command(testenv.Program(t, "promtool"), "check", "metrics")
		lint.Stdin = strings.NewReader(scraped)
		if output, err := lint.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

func TestAnotherReplicaSeesTheBacklogAndFailuresAreCounted(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	s.Sim.Inject(slacksim.Fault{Method: "chat.postMessage", Error: "channel_not_found"})
	s.Ask("refund", args)
	s.Eventually("a failed delivery", func() bool { return sample(scrape(s, s.Replicas[0]), `delivery_failures_total{to="slack"}`) > 0 })
	s.Contains(scrape(s, s.AddReplica()), `gatepost_requests_pending{agent="billing"} 1`+"\n")
}

func TestLogSettings(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Config: rules})
	wrong := s.Command("serve")
	wrong.Env = append(wrong.Env, "GATEPOST_LOG_LEVEL=warning", "GATEPOST_LOG_FORMAT=xml")
	s.Contains(s.Spawn(wrong)(), "GATEPOST_LOG_LEVEL is not known", "GATEPOST_LOG_FORMAT is not known")

	address := testenv.FreeAddr(t)
	serve := s.Command("serve")
	serve.Env = append(serve.Env, "GATEPOST_LOG_FORMAT=json", "GATEPOST_LISTEN="+address, "OTEL_EXPORTER_OTLP_ENDPOINT="+canary)
	finish := s.Spawn(serve)
	s.URL = "http://" + address
	s.Eventually("the replica to serve", func() bool { return s.Send(http.MethodGet, "/readyz", "").Status == http.StatusOK })
	id := s.Ask("get_order", args).ID
	s.Check(serve.Process.Signal(os.Interrupt))

	log := finish()
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	s.Contains(log, `"msg":"decided","request":"`+id+`"`, "OTEL_EXPORTER_OTLP_ENDPOINT is not a web address")
	s.Lacks(log, "DEBUG", canary)
}
