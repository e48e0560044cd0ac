// Package demo runs the whole product on one machine, with nothing installed.
//
// The service is the production one. Around it stand an embedded store, the
// stand-in for Slack with its web page, and, unless the visitor brings a config
// of their own, a shop: a scripted model and an MCP server with a ledger.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/alicebob/miniredis/v2"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/web"
	"github.com/gatepost-bot/gatepost/internal/server"
)

// Options adjust Run.
type Options struct {
	// Listen is a loopback host and port. Empty means the first free port from 8080.
	Listen string
	// ConfigPath names the visitor's own config. Empty means the shop's.
	ConfigPath string
	// Out receives the greeting, and Log what goes wrong later.
	Out io.Writer
	Log *slog.Logger
}

type demo struct {
	url  string
	file *config.File
	keys []environ.APIKey
	sim  *slacksim.Sim
	gate *approvals.Service
	// shop and tour are nil with the visitor's own config.
	shop *shop
	tour *tour
}

// Run serves the demo until ctx ends. It keeps nothing.
func Run(ctx context.Context, o Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	listener, err := listen(o.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	d := &demo{url: "http://" + listener.Addr().String()}

	if d.sim, err = slacksim.Start(slacksim.Config{WorkspaceURL: d.url}); err != nil {
		return err
	}
	defer d.sim.Close()
	d.sim.DeliverTo(d.url)

	if o.ConfigPath == "" {
		if d.shop, err = openShop(); err != nil {
			return err
		}
		defer d.shop.close()
		d.file, d.tour = d.shop.config, newTour()
		addShopWorkspace(d.sim)
	} else {
		if d.file, err = config.LoadCurrent(o.ConfigPath); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no file %s; give --config the path of your gatepost.yaml, or leave it out", o.ConfigPath)
		} else if err != nil {
			return err
		}
		addConfigWorkspace(d.sim, d.file)
	}
	d.keys = keysFor(d.file)

	store, redisURL, err := startStore()
	if err != nil {
		return err
	}
	defer store.Close()

	folder, err := os.MkdirTemp("", "gatepost-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)

	replica, err := server.New(ctx, server.Options{Env: d.env(redisURL, folder), Config: d.file, Log: o.Log, Embedded: true})
	if err != nil {
		return err
	}
	d.gate = replica.Approvals()
	return d.serve(ctx, replica, listener, o.Out)
}

// startStore sets a password, as any program or web page on the machine can reach the port.
func startStore() (store *miniredis.Miniredis, url string, err error) {
	store, password := miniredis.NewMiniRedis(), rand.Text()
	store.RequireAuth(password)
	if err := store.Start(); err != nil {
		return nil, "", fmt.Errorf("start the embedded store: %w", err)
	}
	return store, "redis://:" + password + "@" + store.Addr(), nil
}

func (d *demo) env(redisURL, folder string) environ.Env {
	key := make([]byte, 32)
	rand.Read(key)
	return environ.Env{
		RedisURL: redisURL, RedisMode: "single", RedisPrefix: "gatepost", EncryptionKeys: [][]byte{key}, APIKeys: d.keys,
		DatabaseURL: "sqlite:" + filepath.Join(folder, "demo.db") + "?synchronous=normal",
		SlackAPIURL: d.sim.APIURL(), SlackBotToken: d.sim.BotToken(), SlackSigningSecret: d.sim.SigningSecret(),
	}
}

// serve greets the visitor only once the first card is there.
func (d *demo) serve(ctx context.Context, replica *server.Service, listener net.Listener, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- replica.Run(ctx, closingListener{listener, ctx}, d.routes(replica.Handler()))
	}()
	if d.tour != nil {
		if _, err := d.play(ctx, scenarios()[0]); ctx.Err() != nil {
			return <-served
		} else if err != nil {
			stop()
			return errors.Join(err, <-served)
		}
	}
	d.greet(out)
	return <-served
}

func (d *demo) routes(api http.Handler) http.Handler {
	page := web.Handler(d.sim, web.Options{Panel: d.panel()})
	routes := http.NewServeMux()
	routes.Handle("/", web.Guard(api))
	for _, pattern := range []string{"/{$}", "/archives/", "/static/", "/ui/", "/panel/"} {
		routes.Handle(pattern, page)
	}
	return routes
}

func (d *demo) greet(out io.Writer) {
	about := "Slack is a local stand-in, the model is scripted, and nothing is kept."
	if d.shop == nil {
		about = "Slack is a local stand-in. Your models and servers are real: a call that you approve runs."
	}
	fmt.Fprintf(out, "Open %s\n\n%s\n\n", d.url, about)
	if others := d.keys[1:]; d.shop == nil && len(others) > 0 {
		fmt.Fprintln(out, "API keys of your agents:")
		for _, key := range others {
			fmt.Fprintf(out, "  %s  %s\n", key.Secret, key.Agent)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "Gate a call of your own, from another terminal:\n\n  %s\n\nCtrl-C stops the demo.\n", d.askLine())
}

const (
	defaultPort = 8080
	portsTried  = 20
)

// listen binds loopback only, because whoever reaches the page can click as anyone.
func listen(address string) (net.Listener, error) {
	if address == "" {
		return listenFrom(defaultPort)
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, fmt.Errorf("--listen %q is not a host and a port; write it like 127.0.0.1:9000", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return nil, fmt.Errorf("--listen %q is not a loopback address, and whoever reaches the demo can approve as anyone; use 127.0.0.1:%s", address, port)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen another port, or leave it out to get a free one", err)
	}
	return listener, nil
}

// listenFrom takes the first free port.
func listenFrom(first int) (listener net.Listener, err error) {
	for port := first; port < first+portsTried; port++ {
		if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free (%w); choose one with --listen", first, first+portsTried-1, err)
}

// closingListener closes its connections when ctx ends. A graceful shutdown would
// wait for an open page's event stream, and for a browser's spare connections.
type closingListener struct {
	net.Listener
	ctx context.Context
}

func (l closingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &closingConn{conn, context.AfterFunc(l.ctx, func() { _ = conn.Close() })}, nil
}

type closingConn struct {
	net.Conn
	stopWatching func() bool
}

func (c *closingConn) Close() error {
	c.stopWatching()
	return c.Conn.Close()
}

func addShopWorkspace(sim *slacksim.Sim) {
	workspace := readShopFile[struct {
		Users    []slacksim.User
		Group    slacksim.Group
		Channels []slacksim.Channel
	}]("workspace.yaml")
	for _, user := range workspace.Users {
		sim.SetUser(user)
	}
	sim.SetGroup(workspace.Group)
	for _, channel := range workspace.Channels {
		sim.SetChannel(channel)
	}
}

// addConfigWorkspace makes everyone and every channel that a config names, those of its defaults first.
func addConfigWorkspace(sim *slacksim.Sim, file *config.File) {
	var members []policy.Member
	groupSize := 2
	for _, gate := range append([]policy.Gate{file.Policy.Default()}, file.Policy.Gates()...) {
		votes := 0
		members = append(members, gate.People()...)
		for _, stage := range gate.Stages {
			votes += stage.Quorum
		}
		groupSize = max(groupSize, votes)
	}
	members = append(members, file.Admins...)
	for _, name := range slices.Sorted(maps.Keys(file.Agents)) {
		members = append(members, file.Agents[name].Users...)
	}

	for _, member := range lists.Distinct(members) {
		addMember(sim, member, groupSize)
	}
	sim.SetUser(slacksim.User{ID: newID("U"), Name: "otto", RealName: "Otto Outsider", Title: "another company", Kind: slacksim.Outsider})
	for _, channel := range file.Channels() {
		if name, byName := strings.CutPrefix(channel, "#"); byName {
			sim.SetChannel(slacksim.Channel{ID: newID("C"), Name: name})
		} else {
			sim.SetChannel(slacksim.Channel{ID: channel, Name: strings.ToLower(channel)})
		}
	}
}

// addMember adds a person, or a user group with enough people to meet any quorum alone.
func addMember(sim *slacksim.Sim, member policy.Member, groupSize int) {
	const largestGroup = 25
	switch name := string(member); {
	case member.IsEmail():
		handle, _, _ := strings.Cut(name, "@")
		sim.SetUser(slacksim.User{ID: newID("U"), Name: handle, RealName: name, Email: name})
	case member.IsUserGroup():
		group := slacksim.Group{ID: name, Handle: strings.ToLower(name)}
		for i := range min(groupSize, largestGroup) {
			number := strconv.Itoa(i + 1)
			person := sim.SetUser(slacksim.User{ID: newID("U"), Name: group.Handle + "-" + number, RealName: "Member " + number + " of " + name})
			group.Members = append(group.Members, person.ID)
		}
		sim.SetGroup(group)
	default:
		sim.SetUser(slacksim.User{ID: name, RealName: name})
	}
}

// newID is random, so that no config names it.
func newID(prefix string) string { return prefix + rand.Text()[:10] }

// distinct drops repeats and keeps the order.
