package httpapi_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
)

func TestAnAgentCannotTakeOverWhatTheGatewayAskedFor(t *testing.T) {
	h := start(t)
	call := request.Call{Agent: "billing", Server: "shop", Tool: "refund", Args: []byte(`{"amount":40}`), Gateway: true}
	r, _, err := h.Ask(t.Context(), approvals.Ask{Call: call, Rejoin: true})
	h.Must(r, err)
	h.Must(h.Edit(t.Context(), apitest.Click(r.ID, ""), []byte(`{"amount":30}`), true))

	path := "/v1/requests/" + r.ID
	h.post(path+"/claim", first).refuses(403, "forbidden", "/mcp")
	h.post(path+"/claim", `{"claimant":"first","release":true}`).refuses(403, "forbidden")
	h.send("POST", "/v1/requests", `{"server":"shop","tool":"refund","args":{"amount":40},"rejoin":true,"claimant":"first"}`).
		is(201, "status", `"pending"`)

	h.Must(h.Claim(t.Context(), approvals.Execution{RequestID: r.ID, Agent: "billing", Gateway: true, Claimant: "first"}, false))
	h.post(path+"/result", `{"claimant":"first","ok":true}`).refuses(403, "forbidden")
}
