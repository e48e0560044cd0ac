package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server/metrics"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func wantLines(t *testing.T, m *metrics.Metrics, patterns ...string) (scraped string) {
	t.Helper()
	answer := httptest.NewRecorder()
	m.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^gatepost_` + pattern + `$`).MatchString(answer.Body.String()) {
			t.Errorf("no line matches %s in:\n%s", pattern, answer.Body)
		}
	}
	return answer.Body.String()
}

func TestAJobThatNobodyStartsShowsAndSoDoesALostRedis(t *testing.T) {
	db := storetest.Open(t, testenv.Redis(t))
	stuck := store.Job{Kind: jobs.Timer, Subject: store.NewID("req", 3), Due: db.Now().Add(-2000 * time.Second)}
	later := store.Job{Kind: jobs.Post, Subject: store.NewID("req", 4), Due: db.Now().Add(time.Hour)}
	if err := errors.Join(db.Schedule(t.Context(), stuck), db.Schedule(t.Context(), later)); err != nil {
		t.Fatal(err)
	}
	m := metrics.New()
	m.Watch(metrics.Backlog{
		Store: db, Gate: approvals.NewService(db, nil, nil), Kinds: []string{jobs.Timer, jobs.Post},
		Agents: func() []string { return []string{"billing"} },
	})
	wantLines(t, m, `redis_up 1`, `job_overdue_seconds{kind="timer"} 2\d\d\d.*`, `job_overdue_seconds{kind="post"} 0`)

	_ = db.Close()
	if scraped := wantLines(t, m, `redis_up 0`, `refusals_total 0`); strings.Contains(scraped, "requests_pending") {
		t.Error("a backlog that is not known is reported")
	}
}

func TestOnlyAFailureAtTheOtherEndIsAFailedDelivery(t *testing.T) {
	m := metrics.New()
	for _, err := range []error{nil, store.ErrUnavailable, errors.New("it answered 500")} {
		do := func(context.Context, string) (time.Time, error) { return time.Time{}, err }
		for _, handler := range m.Measure([]jobs.Handler{{Kind: jobs.Webhook, Do: do}, {Kind: jobs.Timer, Do: do}}) {
			if _, got := handler.Do(t.Context(), ""); !errors.Is(got, err) {
				t.Errorf("the job returned %v, want %v", got, err)
			}
		}
	}
	wantLines(t, m, `job_failures_total{kind="webhook"} 2`, `job_failures_total{kind="timer"} 2`, `delivery_failures_total{to="webhook"} 1`)
}
