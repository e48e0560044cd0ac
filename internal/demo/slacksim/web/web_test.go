package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/web"
)

func TestOnlyThePageItselfMayAct(t *testing.T) {
	for _, test := range []struct {
		name, host, header, value string
		want                      int
	}{
		{"the page", "127.0.0.1:8080", "Sec-Fetch-Site", "same-origin", http.StatusOK},
		{"by name", "localhost:8080", "Origin", "http://localhost:8080", http.StatusOK},
		{"IPv6", "[::1]:8080", "Sec-Fetch-Site", "same-origin", http.StatusOK},
		{"another site", "127.0.0.1:8080", "Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		{"another port", "localhost:8080", "Sec-Fetch-Site", "same-site", http.StatusForbidden},
		{"an old browser", "localhost:8080", "Origin", "http://other.example", http.StatusForbidden},
		{"a rebound name", "localhost.other.example:8080", "Sec-Fetch-Site", "same-origin", http.StatusForbidden},
	} {
		t.Run(test.name, func(t *testing.T) {
			sim := newSim(t)
			request := httptest.NewRequest(http.MethodPost, "/ui/say", strings.NewReader(`{"as":"U1","channel":"C1","text":"hi"}`))
			request.Host = test.host
			request.Header.Set(test.header, test.value)
			response := httptest.NewRecorder()
			web.Handler(sim, web.Options{}).ServeHTTP(response, request)
			if said := len(sim.Messages("C1")) > 0; response.Code != test.want || said != (test.want == http.StatusOK) {
				t.Errorf("status %d, want %d; message sent: %t", response.Code, test.want, said)
			}
			if !strings.Contains(response.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
				t.Error("framing is not forbidden")
			}
		})
	}
}

func newSim(t *testing.T) *slacksim.Sim {
	t.Helper()
	sim, err := slacksim.Start(slacksim.Config{AckTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	sim.SetChannel(slacksim.Channel{ID: "C1", Name: "approvals", Topic: "Agents ask here before they act"})
	sim.SetUser(slacksim.User{ID: "U1", Name: "ana", RealName: "Ana Approver", Title: "Support lead"})
	sim.SetUser(slacksim.User{ID: "U2", Name: "oz", RealName: "Oz Outsider", Kind: slacksim.Outsider})
	return sim
}
