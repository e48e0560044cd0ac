//go:build linux

package faults

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// exchange is an HTTP request to the service, and its answer. The status is 0 if none came.
type exchange struct {
	method, target string
	header         http.Header
	body           []byte

	status      int
	replyHeader http.Header
	reply       []byte
}

func (x exchange) succeeded() bool { return x.status/100 == 2 }

// balancer passes all that agents, workers and Slack send to any healthy replica, and records it.
type balancer struct {
	replicas []*replica
	history  *history
	client   *http.Client

	// repeating and reordering afflict Slack's deliveries.
	repeating, reordering atomic.Bool
	mu                    sync.Mutex
	recent                []exchange
	// commanding is held until a replica has answered a slash command, so that no freeze overtakes its unfreeze.
	commanding sync.Mutex
}

func (b *balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	x := exchange{method: r.Method, target: r.RequestURI, header: r.Header, body: body}
	switch {
	case x.target == "/slack/commands":
		b.commanding.Lock()
		defer b.commanding.Unlock()
		if r.Context().Err() == nil {
			x = b.send(context.WithoutCancel(r.Context()), x)
		}
	case strings.HasPrefix(x.target, "/slack/"):
		x = b.deliver(r.Context(), x)
	default:
		x = b.send(r.Context(), x)
	}
	if x.status == 0 {
		x.status = http.StatusBadGateway
	}
	maps.Copy(w.Header(), x.replyHeader)
	w.WriteHeader(x.status)
	_, _ = w.Write(x.reply)
}

func (b *balancer) deliver(ctx context.Context, x exchange) exchange {
	b.mu.Lock()
	b.recent = append(b.recent[max(0, len(b.recent)-100):], x)
	b.mu.Unlock()
	if b.reordering.Load() {
		sleep(ctx, rand.N(700*time.Millisecond))
	}
	var repeats sync.WaitGroup
	defer repeats.Wait()
	if b.repeating.Load() {
		repeats.Go(func() { b.send(ctx, x) })
	}
	return b.send(ctx, x)
}

// replay sends the latest deliveries again, newest first, with the signatures that they had.
func (b *balancer) replay(ctx context.Context) {
	b.mu.Lock()
	recent := slices.Clone(b.recent)
	b.mu.Unlock()
	for _, x := range slices.Backward(recent) {
		if ctx.Err() == nil {
			b.send(ctx, x)
		}
	}
}

func (b *balancer) send(ctx context.Context, x exchange) exchange {
	for _, i := range rand.Perm(len(b.replicas)) {
		if b.replicas[i].healthy.Load() {
			return b.sendTo(ctx, b.replicas[i], x)
		}
	}
	return x
}

func (b *balancer) sendTo(ctx context.Context, to *replica, x exchange) exchange {
	sent := time.Now()
	defer func() { b.history.record(x, sent, time.Now()) }()
	request, err := http.NewRequestWithContext(ctx, x.method, to.url+x.target, bytes.NewReader(x.body))
	if err != nil {
		return x
	}
	request.Header = x.header
	response, err := b.client.Do(request)
	if err != nil {
		return x
	}
	defer response.Body.Close()
	if reply, err := io.ReadAll(response.Body); err == nil {
		x.status, x.replyHeader, x.reply = response.StatusCode, response.Header, reply
	}
	return x
}
