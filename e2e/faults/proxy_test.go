//go:build linux

package faults

import (
	"bytes"
	"math/rand/v2"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// wire is the trouble between Gatepost and all the servers of one Redis.
type wire struct {
	dropping, delaying atomic.Bool
	// taps holds a *tap for each function that sees Gatepost's commands before Redis does.
	taps sync.Map
}

type tap struct {
	see func(sender string, command []byte)
}

func (w *wire) tap(see func(sender string, command []byte)) (remove func()) {
	t := &tap{see}
	w.taps.Store(t, nil)
	return func() { w.taps.Delete(t) }
}

// proxy stands in front of one server, which announces the proxy's address as
// its own. So Sentinel and Cluster send clients and replicas through it too.
type proxy struct {
	addr, server string
	wire         *wire
	// cut withholds the server's writes from its replica. What is withheld when it ends is lost.
	cut atomic.Bool
}

func startProxy(t *testing.T, server string, w *wire) *proxy {
	p := &proxy{server: server, wire: w}
	var listener net.Listener
	// A child that was forked while FreeAddr tried the port holds it for a moment.
	testenv.Eventually(t, "a port for the proxy", func() bool {
		var err error
		p.addr = testenv.FreeAddr(t)
		listener, err = net.Listen("tcp", p.addr)
		return err == nil
	})
	t.Cleanup(func() {
		p.cut.Store(false)
		_ = listener.Close()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return p
}

var replicaName = regexp.MustCompile(`replica-\d`)

func (p *proxy) relay(client net.Conn) {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		_ = client.Close()
		return
	}
	var fromGatepost, fromReplica atomic.Bool
	var sender string
	go pump(client, server, func(command []byte) bool {
		if !fromGatepost.Load() && sender == "" && !fromReplica.Load() {
			sender = string(replicaName.Find(command))
		}
		if bytes.Contains(command, []byte("gatepost:")) {
			fromGatepost.Store(true)
			for t := range p.wire.taps.Range {
				t.(*tap).see(sender, command)
			}
		} else if bytes.Contains(command, []byte("PSYNC")) {
			fromReplica.Store(true)
		}
		return true
	})
	pump(server, client, func([]byte) bool {
		switch {
		case fromReplica.Load() && p.cut.Load():
			for p.cut.Load() {
				time.Sleep(5 * time.Millisecond)
			}
			return false
		case !fromGatepost.Load():
			return true
		case p.wire.delaying.Load():
			time.Sleep(rand.N(80 * time.Millisecond))
		}
		return !p.wire.dropping.Load() || rand.N(4) > 0
	})
}

// pump copies what pass lets through, and hangs up on both sides at the first thing that it does not.
func pump(from, to net.Conn, pass func([]byte) bool) {
	defer from.Close()
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
