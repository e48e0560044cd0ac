package store

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Wake says that something changed. The zero Wake says that wake-ups may have
// been lost while the connection was down, so anything may have changed.
type Wake struct {
	// Subject is a record's id, or what was passed to Announce.
	Subject string
	// Kinds are the kinds of job that are due, or about to be, in the subject's partition.
	Kinds []string
}

// wakes fans one subscription out to all that wait in this process.
type wakes struct {
	subscription io.Closer
	done         chan struct{}

	mu        sync.Mutex
	watchers  map[string]map[chan struct{}]bool
	listeners []func(Wake)
	// held counts this process's commits of each record that are under way.
	held map[string]int
}

func subscribe(ctx context.Context, client redis.UniversalClient, channels ...string) (*wakes, error) {
	subscription := client.Subscribe(ctx, channels...)
	for range channels {
		if _, err := subscription.Receive(ctx); err != nil {
			_ = subscription.Close()
			return nil, unavailable(err)
		}
	}
	w := &wakes{subscription: subscription, done: make(chan struct{}), watchers: map[string]map[chan struct{}]bool{}, held: map[string]int{}}
	events := subscription.ChannelWithSubscriptions()
	go func() {
		defer close(w.done)
		for event := range events {
			var wake Wake // stays zero for a subscription that was renewed
			if message, ok := event.(*redis.Message); ok {
				words := strings.Split(message.Payload, " ")
				wake = Wake{Subject: words[0], Kinds: words[1:]}
			}
			w.deliver(wake)
		}
	}()
	return w, nil
}

func (w *wakes) deliver(wake Wake) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, listener := range w.listeners {
		listener(wake)
	}
	switch {
	case wake.Subject == "":
		for _, watchers := range w.watchers {
			signal(watchers)
		}
	case w.held[wake.Subject] == 0:
		signal(w.watchers[wake.Subject])
	}
}

// hold keeps a record's watchers asleep until release, which wakes them. Redis announces
// a commit before the database has it, and a watcher that woke then could only wait for that too.
func (w *wakes) hold(id string) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held[id]++
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.held[id]--; w.held[id] == 0 {
			delete(w.held, id)
		}
		signal(w.watchers[id])
	}
}

func signal(watchers map[chan struct{}]bool) {
	for watcher := range watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

func (w *wakes) close() {
	_ = w.subscription.Close()
	<-w.done
}

// Watch signals whenever a record may have changed, until stop is called.
// Watch first and read afterwards, so that no change falls in between.
func (s *Store) Watch(id string) (changed <-chan struct{}, stop func()) {
	w, watcher := s.wakes, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watchers[id] == nil {
		w.watchers[id] = map[chan struct{}]bool{}
	}
	w.watchers[id][watcher] = true
	return watcher, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.watchers[id], watcher); len(w.watchers[id]) == 0 {
			delete(w.watchers, id)
		}
	}
}

// Listen passes every wake-up to listener, which must not block.
func (s *Store) Listen(listener func(Wake)) {
	s.wakes.mu.Lock()
	defer s.wakes.mu.Unlock()
	s.wakes.listeners = append(s.wakes.listeners, listener)
}

// Announce wakes the listeners of every process with a subject, which is one word.
func (s *Store) Announce(ctx context.Context, subject string) error {
	return unavailable(redisOf(s).Publish(ctx, s.wakeChannel(), subject).Err())
}
