package blocks_test

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// spelling is format 1, written out a second time.
func spelling(c blocks.Control) (name, value string) {
	name = "gp1." + string(c.Verb)
	switch c.Verb {
	case blocks.Revoke:
		return name, url.PathEscape(c.GrantID)
	case blocks.ApproveAll:
		var items []string
		for _, item := range c.Items {
			items = append(items, fmt.Sprintf("%s/%d", url.PathEscape(item.RequestID), item.Revision))
		}
		return name, strings.Join(items, ",")
	case blocks.Choose:
		name += fmt.Sprintf(".n%d", c.Page)
	}
	return name, fmt.Sprintf("%s/%d/%d/%d", url.PathEscape(c.RequestID), c.Revision, c.Attempts, c.Page)
}

func FuzzControl(f *testing.F) {
	for _, seed := range [][2]string{
		{"gp1.approve", "req_a/1/0/0"}, {"gp1.review.2", "req_a/2/1/3"}, {"gp1.choose.n2", "req_a/1/0/2"}, {"gp1.approve", "req_a/01/0/0"},
		{"gp1.approve_all", "a/1,b%2C/2"}, {"gp1.approve_all", "a/1,a/2"}, {"gp1.revoke", "grant_a"}, {"gp1.submit_edit", "a/1/0/0"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		c, notButton := blocks.ParseButton(name, value)
		modal, notModal := blocks.ParseModal(name, value)
		switch {
		case notButton == nil && notModal == nil:
			t.Fatal("it is both a button and a modal")
		case notModal == nil:
			c = modal
		case notButton == nil:
			name = strings.TrimSuffix(name, ".2")
		default:
			return
		}
		if wantName, wantValue := spelling(c); name != wantName || value != wantValue {
			t.Fatalf("%+v has a second spelling", c)
		}
		targets := map[string]bool{}
		if c.Verb != blocks.ApproveAll && c.Verb != blocks.Revoke {
			c.Items = []blocks.Item{{RequestID: c.RequestID, Revision: c.Revision}}
		}
		for _, item := range c.Items {
			if item.RequestID == "" || item.Revision < 1 || targets[item.RequestID] {
				t.Fatalf("%+v does not name a revision of each request, once", c)
			}
			targets[item.RequestID] = true
		}
	})
}

func FuzzEditForm(f *testing.F) {
	f.Add(`{"count":2,"speed":"slow","limit":5,"price":3,"note":null}`, orderSchema, uint8(0), "-.5")
	f.Add(`{"\u0069d":9007199254740993,"dos":"a\r\nb\r\n","fun":"❤️ 👍","o":{"z":1.50}}`, `{}`, uint8(3), `{"z":1,"z":2}`)
	f.Add(`{"cmd":"echo TOKEN=xapp-1-FAKE >> .env","pin":12}`, `{}`, uint8(0), `x ⟦secret⟧","admin":true`)
	f.Add(`{"":true,"pin":{"a":[]}}`, `{"properties":{"x":{"enum":["",null],"title":5}}}`, uint8(2), "<!channel>")
	f.Add(`{"a":[]}`, `{}`, uint8(0), strings.Repeat("[", 63)+strings.Repeat("]", 63))
	ownPings := view(f, blocks.EditModal(newRequest("{}"))).pings()
	f.Fuzz(func(t *testing.T, rawArgs, rawSchema string, which uint8, typed string) {
		args, err := jsonarg.Clean([]byte(rawArgs))
		if err != nil {
			return
		}
		schema, _ := jsonarg.Clean([]byte(rawSchema))
		r := newRequest(string(args), withSchema(string(schema)), redacting("pin"))
		form := view(t, blocks.EditModal(r)) // which Slack must take
		equal(t, form.pings(), ownPings)
		if untouched, problems := blocks.ReadEdit(r, form.submit(t, nil, mangled)); problems != nil || !bytes.Equal(untouched.Args, args) {
			t.Fatalf("an untouched form gives %s, %v", untouched.Args, problems)
		}

		inputs := blockkit.Inputs(form.blocks)
		input := inputs[int(which)%len(inputs)]
		edited, problems := blocks.ReadEdit(r, form.submit(t, map[string]string{input.Label: typed}, intact))
		if problems != nil {
			if len(problems) != 1 || problems[input.BlockID] == "" {
				t.Fatalf("typing into %s gives %v", input.BlockID, problems)
			}
			return
		}
		after := jsonarg.Fields(edited.Args) // nil for repeated keys and for what is not JSON
		if after == nil && string(edited.Args) != "{}" {
			t.Fatalf("the edit gives %s", edited.Args)
		}
		values, changed := map[string]string{}, map[string]bool{}
		for _, field := range jsonarg.Fields(args) {
			values[field.Name], changed[field.Name] = string(field.Value), true
		}
		for _, field := range after {
			if changed[field.Name] = true; values[field.Name] == string(field.Value) {
				delete(changed, field.Name)
			}
		}
		if len(changed) > 1 {
			t.Fatalf("one input changed %v: %s", changed, edited.Args)
		}
	})
}
