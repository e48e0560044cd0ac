package gatepost_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// recording answers as a test double would, with no ContentLength.
type recording string

func (r recording) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(r)))}, nil
}

func TestATransportNeedNotStateAnAnswersLength(t *testing.T) {
	client, err := gatepost.New(gatepost.Options{APIKey: "key", HTTPClient: &http.Client{Transport: recording(`{"id":"req_1","status":"pending"}`)}})
	if err != nil {
		t.Fatal(err)
	}
	if r, err := client.Get(t.Context(), "req_1"); err != nil || r.Status != gatepost.Pending {
		t.Errorf("got %+v, %v", r, err)
	}
}
