package server

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
)

var (
	// proxyHeader matches the headers by which proxies, CDNs and meshes show themselves.
	proxyHeader = regexp.MustCompile(`(?i)forwarded|^via$|^cdn-loop$|(real|client|connecting)-?ip|^x-(envoy|original)-`)
	// sharedAddresses are private too (RFC 6598). Clusters and VPNs use them.
	sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")
)

// guardMetrics keeps the metrics from the public, since they share a port with Slack's endpoints.
func guardMetrics(token func() *string, metrics http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch want := *token(); {
		case want == "" && !directAndPrivate(r):
			http.Error(w, "/metrics answers only a direct request from a private address. "+
				"To scrape through a proxy, set GATEPOST_METRICS_TOKEN, and send that as a bearer token.", http.StatusForbidden)
		case want != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 0):
			w.Header().Set("WWW-Authenticate", `Bearer realm="gatepost"`)
			http.Error(w, "Send the service's GATEPOST_METRICS_TOKEN as a bearer token.", http.StatusUnauthorized)
		default:
			metrics.ServeHTTP(w, r)
		}
	})
}

func directAndPrivate(r *http.Request) bool {
	for name := range r.Header {
		if proxyHeader.MatchString(name) {
			return false
		}
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr().Unmap()
	// A plain proxy_pass of nginx adds no header, but has long spoken HTTP/1.0, which scrapers do not.
	return r.ProtoAtLeast(1, 1) && (address.IsLoopback() || address.IsPrivate() || address.IsLinkLocalUnicast() || sharedAddresses.Contains(address))
}
