package tracing

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// environment reads OpenTelemetry's standard variables. Its errors quote no
// value, since an address or a header may hold a token.
type environment func(string) (string, bool)

func (e environment) get(name string) string {
	value, _ := e(name)
	return strings.TrimSpace(value)
}

// exporter reads an option of the OTLP exporter, for traces or else for every signal.
func (e environment) exporter(option string) string {
	return cmp.Or(e.get("OTEL_EXPORTER_OTLP_TRACES_"+option), e.get("OTEL_EXPORTER_OTLP_"+option))
}

// endpoint is where spans are posted, or "" if tracing is off.
func (e environment) endpoint() (string, error) {
	exporters := strings.Split(strings.ToLower(strings.ReplaceAll(e.get("OTEL_TRACES_EXPORTER"), " ", "")), ",")
	wanted := slices.Contains(exporters, "otlp")
	if strings.EqualFold(e.get("OTEL_SDK_DISABLED"), "true") || exporters[0] == "none" {
		return "", nil
	}
	if exporters[0] != "" && !wanted {
		return "", errors.New("OTEL_TRACES_EXPORTER names an exporter that Gatepost lacks; use otlp or none")
	}
	if e.exporter("ENDPOINT") == "" && !wanted {
		return "", nil
	}
	if strings.EqualFold(e.exporter("PROTOCOL"), "grpc") {
		return "", errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc; set it to http/protobuf, and use the collector's HTTP port, usually 4318")
	}
	address, err := url.Parse(cmp.Or(e.exporter("ENDPOINT"), "http://localhost:4318"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return "", errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is not a web address; write it like http://127.0.0.1:4318")
	}
	if e.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		address = address.JoinPath("v1/traces")
	}
	return address.String(), nil
}

var headerName = regexp.MustCompile(`^[\w.-]+$`)

func (e environment) headers() (http.Header, error) {
	header := http.Header{}
	for pair := range strings.SplitSeq(e.exporter("HEADERS"), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS is not a list like name=value,name=value; percent-encode any comma or % in a value")
		}
		header.Set(name, value)
	}
	return header, nil
}

func (e environment) timeout() (time.Duration, error) {
	milliseconds, err := strconv.ParseUint(cmp.Or(e.exporter("TIMEOUT"), "10000"), 10, 32)
	if err != nil {
		return 0, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT is not a number of milliseconds; write it like 10000")
	}
	return time.Duration(milliseconds) * time.Millisecond, nil
}
