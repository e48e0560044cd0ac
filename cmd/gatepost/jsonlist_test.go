package main

import (
	"strings"
	"testing"
)

func TestAListInJSONIsPrintedAsIfAtOnce(t *testing.T) {
	type item struct{ Text string }
	type rest struct{ Total int }
	for _, items := range [][]item{{}, {{"a\n<b>"}}, {{"a"}, {"b"}, {"c"}}} {
		var want, got strings.Builder
		_ = printJSON(&want, items)
		_ = printJSON(&want, struct {
			Items []item
			rest
		}{items, rest{7}})
		alone, member := &jsonList[item]{out: &got}, &jsonList[item]{out: &got, member: "Items"}
		for _, one := range items {
			_ = alone.Add(one)
		}
		_ = alone.Close()
		for _, one := range items {
			_ = member.Add(one)
		}
		if err := member.closeBefore(rest{7}); err != nil || got.String() != want.String() {
			t.Errorf("got %s, want %s (%v)", &got, &want, err)
		}
	}
}
