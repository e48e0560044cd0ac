package demo

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

// The hosted agents of shop.yaml.
const (
	shopAgent   = "refund-agent"
	writerAgent = "writer-agent"
)

//go:embed shop.yaml
var shopConfig []byte

// shop serves the model and the tools that its config names. Only the service
// knows its secret, so nothing reaches the ledger around the gate.
type shop struct {
	config *config.File
	ledger *ledger
	server *http.Server
}

func openShop() (*shop, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the shop: %w", err)
	}
	s, secret := &shop{ledger: newLedger()}, rand.Text()
	variables := map[string]string{"SHOP_URL": "http://" + listener.Addr().String(), "SHOP_SECRET": secret}
	s.config, err = config.Parse("shop.yaml", shopConfig, func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	tools := toolServer(s.ledger)
	routes := http.NewServeMux()
	routes.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	routes.Handle("/v1/", modelsim.New(script))
	s.server = &http.Server{Handler: requireBearer(secret, routes), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

func (s *shop) close() { _ = s.server.Close() }

func requireBearer(secret string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) != 1 {
			http.Error(w, "only the demo's own service may call the shop", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// arguments are those of all the shop's tools. Each tool uses some.
type arguments struct {
	Order   string      `json:"order,omitempty"`
	Amount  json.Number `json:"amount,omitempty"`
	Method  string      `json:"method,omitempty"`
	Note    string      `json:"note,omitempty"`
	Subject string      `json:"subject,omitempty"`
	Body    string      `json:"body,omitempty"`
}

var argumentSchemas = map[string]string{
	"order":   `{"type": "string", "pattern": "^[A-Z]-[0-9]{1,8}$", "description": "Like A-1042."}`,
	"amount":  `{"type": "number", "exclusiveMinimum": 0, "description": "In dollars."}`,
	"method":  `{"type": "string", "enum": ["card", "store credit"]}`,
	"note":    `{"type": "string", "minLength": 1}`,
	"subject": `{"type": "string", "minLength": 1}`,
	"body":    `{"type": "string", "minLength": 1}`,
}

// toolServer is an ordinary MCP server. It knows nothing of approvals.
func toolServer(l *ledger) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	add := func(name, description string, takes []string, run func(arguments) (string, error)) {
		tool := &mcp.Tool{Name: name, Description: description, InputSchema: schemaOf(takes)}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, args arguments) (*mcp.CallToolResult, any, error) {
			text, err := run(args)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	recording := func(what string) func(arguments) (string, error) {
		return func(a arguments) (string, error) { return l.record(what + " " + a.Order), nil }
	}

	add("refund", "Pays money back to a customer.", []string{"order", "amount", "method"},
		func(a arguments) (string, error) {
			dollars, err := a.Amount.Float64()
			if err != nil {
				return "", err
			}
			return l.refund(a.Order, dollars, a.Method)
		})
	add("list_ledger", "Tells the shop's balance.", nil, func(arguments) (string, error) {
		return "The shop's balance is " + l.statement().Balance + ".", nil
	})
	add("stop_shipment", "Keeps a parcel from leaving.", []string{"order"}, recording("Stopped the shipment of"))
	add("cancel_order", "Cancels an order.", []string{"order"}, recording("Cancelled"))
	add("add_note", "Adds a note to an order.", []string{"order", "note"}, recording("Added a note to"))
	add("email_customer", "Writes to an order's customer.", []string{"order", "subject", "body"}, recording("Emailed the customer of"))
	add("resend_order", "Sends an order's parcel again.", []string{"order"}, recording("Sent a new parcel for"))
	add("hold_order", "Keeps an order from being packed.", []string{"order"}, recording("Put a hold on"))
	add("release_order", "Lifts a hold.", []string{"order"}, recording("Lifted the hold on"))
	add("send_gift", "Adds a tea cosy to an order.", []string{"order"}, recording("Added a gift to"))
	add("list_stock", "Tells how many gifts are left.", nil, func(arguments) (string, error) { return `{"gifts": 0}`, nil })
	return server
}

func schemaOf(names []string) json.RawMessage {
	var properties, required []string
	for _, name := range names {
		properties = append(properties, fmt.Sprintf("%q: %s", name, argumentSchemas[name]))
		required = append(required, fmt.Sprintf("%q", name))
	}
	return fmt.Appendf(nil, `{"type": "object", "properties": {%s}, "required": [%s], "additionalProperties": false}`,
		strings.Join(properties, ", "), strings.Join(required, ", "))
}

const openingBalance cents = 25_000_00

// ledger records each change that the shop's tools made. It merges no repeats,
// so a call that ran twice would show twice.
type ledger struct {
	mu      sync.Mutex
	balance cents
	entries []entry
}

type entry struct {
	What   string `json:"what"`
	Amount string `json:"amount,omitempty"`
}

// statement is the ledger at one moment, oldest entry first.
type statement struct {
	Balance string  `json:"balance"`
	Entries []entry `json:"entries"`
}

func newLedger() *ledger { return &ledger{balance: openingBalance} }

func (l *ledger) refund(order string, dollars float64, method string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if dollars > float64(l.balance)/100 {
		return "", fmt.Errorf("the shop has only %s", l.balance)
	}
	amount := cents(math.Round(dollars * 100))
	if amount <= 0 || float64(amount)/100 != dollars {
		return "", errors.New("the amount must be a positive number of whole cents")
	}
	l.balance -= amount
	l.entries = append(l.entries, entry{What: "Refund on " + order, Amount: amount.String()})
	return fmt.Sprintf("Refunded %s on order %s, by %s.", amount, order, method), nil
}

// record notes a change that moves no money, and returns it as a sentence.
func (l *ledger) record(what string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry{What: what})
	return what + "."
}

func (l *ledger) statement() statement {
	l.mu.Lock()
	defer l.mu.Unlock()
	return statement{Balance: l.balance.String(), Entries: append([]entry{}, l.entries...)}
}

type cents int64

func (c cents) String() string { return fmt.Sprintf("$%s.%02d", figures.Number(int(c/100)), c%100) }
