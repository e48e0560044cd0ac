package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// What the shop says, with members and numbers that no SDK would keep.
const (
	shopGreeting = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true},"prompts":{},"resources":{},` +
		`"tasks":{"requests":{"tools":{"call":{}}}}},"serverInfo":{"name":"shop","version":"1"},"novel":9007199254740993}`
	firstTools = `{"tools":[{"name":"get_order","inputSchema":{"type":"object"},"novel":9007199254740993}],"nextCursor":"more"}`
	moreTools  = `{"tools":[{"name":"refund","inputSchema":{"type":"object","properties":{"order":{"type":"string"},"amount":{"type":"number"}}},` +
		`"outputSchema":{"type":"object"}},` +
		`{"name":"void","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"asked":{}},"additionalProperties":false}},` +
		`{"name":"peek","inputSchema":{"type":"object","$ref":"#/missing"},"annotations":{"readOnlyHint":true}},` +
		`{"name":"browse","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`
)

type wireMessage struct {
	ID                    json.RawMessage
	Method                string
	Params, Result, Error json.RawMessage
}

// runShop is a stdio server that writes down every line it reads, in dir/wire.
// It reads leniently, as encoding/json does, and runs any tool that it is sent.
func runShop(dir string) {
	fmt.Println("The shop is open.")
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 8<<20); lines.Scan(); {
		appendTo(filepath.Join(dir, "wire"), lines.Text())
		var m wireMessage
		if json.Unmarshal(lines.Bytes(), &m) == nil && m.Method != "" {
			go func() {
				if result := shopAnswer(dir, m); m.ID != nil {
					fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.ID, result)
				}
			}()
		}
	}
}

func shopAnswer(dir string, m wireMessage) string {
	var params struct {
		Cursor, Name string
		Arguments    struct {
			Order            string
			Amount           json.Number
			Hold, Crash, Ask bool
			// Pad makes the answer this much longer.
			Pad int
		}
	}
	_ = json.Unmarshal(m.Params, &params)
	switch shop := filepath.Base(dir); m.Method {
	case "initialize":
		if name, err := os.ReadFile(filepath.Join(dir, "name")); err == nil {
			return strings.Replace(shopGreeting, "shop", string(name), 1)
		}
		return shopGreeting
	case "tools/list":
		return map[string]string{"": firstTools, "more": moreTools}[params.Cursor]
	case "prompts/list":
		return `{"prompts":[{"name":"welcome"}]}`
	case "resources/list":
		return fmt.Sprintf(`{"resources":[{"name":"hours","uri":"shop://%s/hours"}]}`, shop)
	case "prompts/get", "resources/read":
		return fmt.Sprintf(`{"shop":%q,"asked":%s}`, shop, m.Params)
	case "shop/environment":
		variables, _ := json.Marshal(os.Environ())
		return fmt.Sprintf(`{"variables":%s}`, variables)
	case "shop/say":
		fmt.Printf("%s\n", m.Params)
		return "{}"
	case "tools/call":
		args := params.Arguments
		appendTo(filepath.Join(dir, "ledger"), args.Order+" "+args.Amount.String())
		if args.Crash {
			os.Exit(3)
		}
		if args.Ask {
			fmt.Println(`{"jsonrpc":"2.0","id":"sure","method":"elicitation/create","params":{"message":"Sure?"}}`)
		}
		for ; args.Hold; time.Sleep(10 * time.Millisecond) {
			_, err := os.Stat(filepath.Join(dir, "release"))
			args.Hold = err != nil
		}
		return fmt.Sprintf(`{"content":[{"type":"text","text":"Done.%s"}],"structuredContent":{"asked":%s}}`, strings.Repeat(".", args.Pad), m.Params)
	default:
		return "{}"
	}
}

func appendTo(path, line string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintln(file, line)
}
