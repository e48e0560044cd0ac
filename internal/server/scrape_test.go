package server

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestMetricsAnswerOnlyADirectRequestFromAPrivateAddress(t *testing.T) {
	handler := guardMetrics(func() *string { return new("") }, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	scrape := func(want int, from, header string, minor int) {
		t.Helper()
		request, answer := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		request.RemoteAddr, request.ProtoMinor = from, minor
		request.Header.Set(header, "10.0.0.1")
		if handler.ServeHTTP(answer, request); answer.Code != want {
			t.Errorf("from %q with %s over HTTP/1.%d: got %d, want %d", from, header, minor, answer.Code, want)
		}
	}
	for _, from := range []string{"127.0.0.1:1", "[::1]:1", "10.1.2.3:1", "172.20.0.1:1", "192.168.0.1:1", "100.64.0.1:1", "[fd00::1]:1", "[fe80::1%eth0]:1", "[::ffff:10.0.0.1]:1"} {
		scrape(http.StatusOK, from, "X-Prometheus-Scrape-Timeout-Seconds", 1)
	}
	for _, from := range []string{"203.0.113.7:1", "[2001:db8::1]:1", "[::ffff:198.51.100.1]:1", "", "@"} {
		scrape(http.StatusForbidden, from, "Accept", 1)
	}
	for _, header := range []string{
		"Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via", "CF-Connecting-IP", "True-Client-IP", "X-Envoy-External-Address", "X-Original-URI", "CDN-Loop",
	} {
		scrape(http.StatusForbidden, "127.0.0.1:1", header, 1)
	}
	scrape(http.StatusForbidden, "127.0.0.1:1", "Accept", 0)
}
