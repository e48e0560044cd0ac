package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPreviewThatCannotWorkIsRefused(t *testing.T) {
	const text = `servers:
  shop: {url: "http://127.0.0.1:1"}
  crm: {endpoints: {get_customer: {method: GET, url: "http://127.0.0.1:1", description: A customer.}}}
rules:
  - {tools: [get_*], risk: read_only}
  - {tools: wipe, risk: irreversible}
  - {tools: refund, preview: {%s}}
`
	for preview, want := range map[string]string{
		`server: shop, tool: get_order, show: result.a, pin: false`: "",
		`server: shop, tool: peek, read_only: true`:                 "",
		`server: shp, tool: get_order`:                              `did you mean "shop"`,
		`server: crm, tool: get_custmer`:                            `did you mean "get_customer"`,
		`server: shop, tool: peek`:                                  "add read_only: true to this preview",
		`server: shop, tool: wipe, read_only: true`:                 "use a tool that only reads",
		`server: shop, tool: get_order, show: "result."`:            "Syntax error",
		`server: shop, tool: get_order, args: {a: "{{result.a}}"}`:  "must start with args",
		`server: shop, tool: get_order, title: "{{args.a}}"`:        "plain text",
	} {
		_, err := Parse("g.yaml", []byte(minimal+fmt.Sprintf(text, preview)), nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", preview, err, want)
		}
	}
}
