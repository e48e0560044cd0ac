package policy

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAQueryKeepsWhatItPicks(t *testing.T) {
	const answer = `{"z": 9007199254740993, "total": 80.250, "items": [{"sku": "a<b"}, null, true], "pin": "hunter2"}`
	for pick, want := range map[string]string{
		``:             answer,
		`result`:       `{"z":9007199254740993,"total":80.25,"items":[{"sku":"a<b"},null,true],"pin":"hunter2"}`,
		`result.total`: `80.25`,
		`{"Total": result.total - args.amount, "Items": size(result.items), "By": agent}`: `{"Total":40.25,"Items":3,"By":"billing"}`,
		`timestamp("2026-01-02T03:04:05Z")`:                                               `"2026-01-02T03:04:05Z"`,
		`result.gone`:                                                                     `result.gone is missing`,
		`result.pin + 1`:                                                                  `result.pin + 1`,
	} {
		value, err := Query{Pick: pick}.Result(Call{Agent: "billing", Args: json.RawMessage(`{"amount": 40}`)}, answer)
		if err == nil && string(value) != want || err != nil && (!strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %s, %v; want %s", pick, value, err, want)
		}
	}
}
