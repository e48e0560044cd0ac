package request

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

func TestAnErasedShareKeepsOnlyItsAccount(t *testing.T) {
	shares := []policy.Share{{Budget: "coupons", By: "Lovelace", Amount: big.NewRat(1, 1)}}
	gate := policy.Gate{Shares: shares, Also: []policy.Gate{{Title: "For Lovelace", Shares: shares}}}
	change := Begin(&Request{Status: Succeeded, Attempts: 1, Gate: gate, Ledger: Ledger{Shares: shares}}, time.Now(), nil, &Facts{})
	for range 2 {
		err := change.Erase(func(share policy.Share) string {
			return share.Account + strings.ToUpper(share.By[:min(len(share.By), 1)])
		})
		head, _ := json.Marshal(change.After())
		if err != nil || strings.Contains(string(head), "Lovelace") || change.After().Shares()[0].Account != "L" || shares[0].By != "Lovelace" {
			t.Fatalf("%v: %s", err, head)
		}
	}
}
