package httpapi

import (
	"context"
	"net/http"
)

// Guard puts the API's authentication before a route that another package
// serves. A request's context ends when its key is revoked.
func Guard(keys *Keyring, serve func(w http.ResponseWriter, r *http.Request, agent string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key, err := keys.find(r.Header)
		if err != nil {
			problemFor(err).write(w)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(key.life, cancel)()
		serve(w, r.WithContext(ctx), key.agent)
	})
}
