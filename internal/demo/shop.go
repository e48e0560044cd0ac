package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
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
	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

// The hosted agents of shop/config.yaml, and the model of the second.
const (
	shopAgent   = "refund-agent"
	writerAgent = "writer-agent"
	writerModel = "scripted-writer"
)

//go:embed shop/config.yaml
var shopConfig []byte

//go:embed shop
var shopFiles embed.FS

// readShopFile panics on a mistake, since the files are part of the program.
func readShopFile[T any](name string) (content T) {
	text, _ := shopFiles.ReadFile("shop/" + name)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&content); err != nil {
		panic(fmt.Errorf("shop/%s: %w", name, err))
	}
	return content
}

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

// arguments are those that the shop's tools act on.
type arguments struct {
	Order  string  `json:"order"`
	Amount float64 `json:"amount"`
	Method string  `json:"method"`
}

// toolServer is an ordinary MCP server. It knows nothing of approvals.
func toolServer(l *ledger) *mcp.Server {
	file := readShopFile[struct {
		Tools     []shopTool
		Arguments map[string]string
	}]("tools.yaml")
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	for _, t := range file.Tools {
		tool := &mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: schemaOf(t.Takes, file.Arguments)}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, args arguments) (*mcp.CallToolResult, any, error) {
			text, err := t.run(l, args)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	return server
}

type shopTool struct {
	Name, Description, Records string
	Takes                      []string
}

func (t shopTool) run(l *ledger, args arguments) (string, error) {
	switch t.Name {
	case "refund":
		return l.refund(args.Order, args.Amount, args.Method)
	case "get_order":
		return l.describe(args.Order), nil
	case "list_ledger":
		return "The shop's balance is " + l.statement().Balance + ".", nil
	case "list_stock":
		return `{"gifts": 0}`, nil
	}
	return l.record(t.Records + " " + args.Order), nil
}

func schemaOf(names []string, argumentSchemas map[string]string) json.RawMessage {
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
	// refunded is by order.
	refunded map[string]cents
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

func newLedger() *ledger { return &ledger{balance: openingBalance, refunded: map[string]cents{}} }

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
	l.refunded[order] += amount
	l.entries = append(l.entries, entry{What: "Refund on " + order, Amount: amount.String()})
	return fmt.Sprintf("Refunded %s on order %s, by %s.", amount, order, method), nil
}

// palletOrder is the shop's one large order. Every other is for a tea set.
const palletOrder = "H-7"

// describe is what an approver of a refund wants to know about its order.
func (l *ledger) describe(order string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	bought := "A teapot with six cups, $320.00, paid by card."
	if order == palletOrder {
		bought = "A pallet of 60 teapots, $4,800.00, paid by card."
	}
	return bought + " Refunded so far: " + l.refunded[order].String() + "."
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
