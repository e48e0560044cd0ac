package blocks_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/blocks"
)

func BenchmarkCard(b *testing.B) {
	r := newRequest(`{"order":"A-000000001","amount":45,"note":"` + strings.Repeat("parcel ", 140) + `"}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := json.Marshal(blocks.Card(r, known).Blocks); err != nil {
			b.Fatal(err)
		}
	}
}
