package httpapi

import (
	"net/http"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// Guard puts the API's authentication before a route that another package serves.
func Guard(keys []config.APIKey, serve func(w http.ResponseWriter, r *http.Request, agent string)) http.Handler {
	ring := newKeyring(keys)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if agent, err := ring.identify(r.Header); err != nil {
			problemFor(err).write(w)
		} else {
			serve(w, r, agent)
		}
	})
}
