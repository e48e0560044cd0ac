package llm

import (
	"net/http"
	"testing"
	"time"
)

func TestRetryAfterIsHonouredWithinABound(t *testing.T) {
	for header, want := range map[string]time.Duration{"7": 7 * time.Second, "9000": maxWait, "": 4 * time.Second, "soon": 4 * time.Second} {
		overloaded := &http.Response{StatusCode: 529, Header: http.Header{"Retry-After": {header}}}
		if got := client.Backoff(time.Second, maxWait, 2, overloaded); got != want {
			t.Errorf("Retry-After %q: waits %s, want %s", header, got, want)
		}
	}
}
