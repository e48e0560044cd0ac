package webhook

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
)

var noon = time.Date(2031, 3, 4, 12, 0, 0, 0, time.UTC)

// senderAt is a sender whose one request was decided age ago.
func senderAt(url string, age time.Duration) *Sender {
	return &Sender{
		Request: func(_ context.Context, id string) (*request.Request, error) {
			return &request.Request{ID: id, Callback: request.Callback{Seq: 2, Type: "decided", At: noon.Add(-age)}}, nil
		},
		Endpoint: func(string) *config.Webhook { return &config.Webhook{URL: url, Key: []byte("key")} },
		Now:      func() time.Time { return noon },
		Log:      slog.New(slog.DiscardHandler),
	}
}

func TestBackOffAndItsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		status     int
		retryAfter string
		age, pause time.Duration
	}{
		"delivered":             {status: 204},
		"doubles":               {status: 500, age: time.Minute, pause: time.Minute},
		"at most hourly":        {status: 404, age: 71 * time.Hour, pause: time.Hour},
		"retry after seconds":   {status: 429, retryAfter: "120", pause: 2 * time.Minute},
		"retry after a date":    {status: 503, retryAfter: noon.Add(time.Minute).Format(http.TimeFormat), pause: time.Minute},
		"retry after too long":  {status: 429, retryAfter: "99999999999999", pause: time.Hour},
		"gone":                  {status: 410},
		"ends after three days": {status: 500, age: 72 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
			}))
			defer server.Close()
			again, err := senderAt(server.URL, c.age).deliver(t.Context(), "req_1")
			if c.pause == 0 {
				if !again.IsZero() || err != nil {
					t.Errorf("it runs again at %v, after %v", again, err)
				}
			} else if pause := again.Sub(noon); err == nil || pause < c.pause || pause > c.pause*11/10 {
				t.Errorf("it pauses for %v after %v, want %v", pause, err, c.pause)
			}
		})
	}
}

func TestErrorsDoNotHoldTheAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	_, err := senderAt(server.URL+"/hunter2?token=hunter2", 0).deliver(t.Context(), "req_1")
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
