package tracing

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// settings reads "NAME=value" words, each without the OTEL_ of its name.
func settings(words string) environment {
	values := map[string]string{}
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		values["OTEL_"+name] = value
	}
	return func(name string) (string, bool) { return values[name], values[name] != "" }
}

func TestTheStandardVariablesChooseTheCollector(t *testing.T) {
	const on = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318/base/ "
	for _, c := range []struct{ words, endpoint, problem string }{
		{words: ""},
		{words: "SERVICE_NAME=gate EXPORTER_OTLP_PROTOCOL=grpc"},
		{words: on + "SDK_DISABLED=TRUE"},
		{words: on + "TRACES_EXPORTER=none"},
		{words: on, endpoint: "http://127.0.0.1:4318/base/v1/traces"},
		{words: on + "EXPORTER_OTLP_TRACES_ENDPOINT=https://127.0.0.1/in", endpoint: "https://127.0.0.1/in"},
		{words: "TRACES_EXPORTER=console,otlp", endpoint: "http://localhost:4318/v1/traces"},
		{words: on + "TRACES_EXPORTER=zipkin", problem: "use otlp or none"},
		{words: on + "EXPORTER_OTLP_PROTOCOL=grpc", problem: "http/protobuf"},
		{words: "EXPORTER_OTLP_ENDPOINT=s3cret:4318", problem: "not a web address"},
		{words: on + "EXPORTER_OTLP_HEADERS=s3cret", problem: "name=value"},
		{words: on + "EXPORTER_OTLP_HEADERS=key=s3cret%0a", problem: "name=value"},
		{words: on + "EXPORTER_OTLP_TIMEOUT=10s", problem: "milliseconds"},
	} {
		var endpoint, problem string
		client, err := newCollector(settings(c.words), nil)
		if client != nil {
			endpoint = client.endpoint
		}
		if err != nil {
			problem = err.Error()
		}
		if endpoint != c.endpoint || (problem == "") != (c.problem == "") || !strings.Contains(problem, c.problem) || strings.Contains(problem, "s3cret") {
			t.Errorf("%s: got %q and %v", c.words, endpoint, err)
		}
	}
}

func TestABusyCollectorIsRetriedAndAFailureLogsNoSecret(t *testing.T) {
	var attempts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == 1 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	var log bytes.Buffer
	client, err := newCollector(settings("EXPORTER_OTLP_TRACES_ENDPOINT="+server.URL+"/s3cret"), slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	_ = client.UploadTraces(t.Context(), nil)
	server.Close()
	client.client.RetryMax = 0
	_ = client.UploadTraces(t.Context(), nil)
	if text := log.String(); attempts.Load() != 2 || !strings.Contains(text, "307") || strings.Count(text, "dropped spans") != 2 || strings.Contains(text, "s3cret") {
		t.Errorf("%d attempts logged:\n%s", attempts.Load(), text)
	}
}
