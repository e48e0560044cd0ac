package demo

import (
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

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
