package httpapi_test

import "testing"

func TestMetaIsPartOfWhatAKeyNames(t *testing.T) {
	h := start(t)
	const meta = `{"account":"test","seat":1.10}`
	for _, route := range []struct{ path, before, after, field string }{
		{"/v1/requests", "", "", "meta"},
		{"/v1/batches", `{"calls":[`, "]}", "requests.0.meta"},
	} {
		ask := func(meta string) answer {
			return h.send("POST", route.path, route.before+`{"tool":"refund","args":{},"meta":`+meta+`}`+route.after, "Idempotency-Key", route.path)
		}
		ask(`"test"`).refuses(400, "invalid", "meta")
		ask(meta).is(201, route.field, meta)
		ask(`{"seat":1.10,"account":"test"}`).is(200, route.field, meta)
		ask(`{"account":"production","seat":1.10}`).refuses(422, "key_reused")
		ask("null").refuses(422, "key_reused")
	}
}
