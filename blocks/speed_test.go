package blocks_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
)

func BenchmarkCard(b *testing.B) {
	for _, status := range []request.Status{request.Pending, request.Succeeded} {
		b.Run(string(status), func(b *testing.B) {
			r := newRequest(`{"order":"A-000000001","amount":45,"note":"`+strings.Repeat("parcel ", 140)+`"}`, in(status))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := json.Marshal(blocks.Card(r, known).Blocks); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
