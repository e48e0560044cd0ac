package gateway_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

const (
	// The policy allows both. The lease of a note is short, and that of a memo outlasts any test.
	slowNote = `{"name":"note","arguments":{"hold":true}}`
	slowMemo = `{"name":"memo","arguments":{"hold":true}}`
	// ownResult starts the answer to a call that ran by itself.
	ownResult = `{"content":[{"type":"text","text":"Done."}]`
)

func (w *world) awaitRuns(n int) {
	w.T.Helper()
	w.Eventually(fmt.Sprint(n, " runs to start"), func() bool { return w.runs() >= n })
}

func TestAnAllowedWriteIsUnknownAfterItsGatewayIsKilled(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		c.start("tools/call", slowNote)
		w.awaitRuns(1)
		c.kill()
		w.release()

		c = w.connect(patient)
		w.Contains(c.call(slowNote), "unknown whether this call ran")
		w.want(1, 1)
		w.Click(w.Ana, w.request(1), "It ran")
		w.Await(w.request(1), "succeeded")
		w.Contains(c.call(slowNote), "A person checked")
		w.Contains(c.call(slowNote), ownResult)
		w.want(2, 2)
	})
}

func TestAnAllowedWriteDoesNotRunWhileAKilledGatewaysLeaseLasts(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		c.start("tools/call", slowMemo)
		w.awaitRuns(1)
		c.kill()
		w.release()
		w.Contains(w.connect(hasty).call(slowMemo), "already running")
		w.want(1, 1)
	})
}

func TestAResultIsKeptIfItsGatewayIsKilledWhileSendingIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, true)
	const long = `{"name":"memo","arguments":{"pad":500000}}` // more than a pipe holds
	gateway := w.Command("mcp", "--", self(), "shop", w.shop)
	gateway.Env = append(gateway.Env, "GATEPOST_URL="+w.URL, "GATEPOST_API_KEY="+w.Key, "SHOP_TOKEN=for-the-shop")
	input, err := gateway.StdinPipe()
	w.Check(err)
	output, err := gateway.StdoutPipe()
	w.Check(err)
	w.Check(gateway.Start())
	t.Cleanup(func() { _ = gateway.Process.Kill() })
	fmt.Fprintf(input, "%s\n"+`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":%s}`+"\n", initialize, long)
	answers := bufio.NewReader(output)
	_, err = answers.ReadString('\n')
	w.Check(err)
	_, err = answers.Peek(1)
	w.Check(err)
	w.Check(gateway.Process.Kill())
	_ = gateway.Wait()

	if answer := w.connect(patient).call(long); !strings.Contains(answer, "not run again") || len(answer) < 500000 {
		t.Errorf("want the stored result, got %.300s", answer)
	}
	w.want(1, 1)
}

func TestARepeatRightAfterACancelOrAHangUpRejoinsAnAllowedWrite(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		call := c.start("tools/call", slowMemo)
		w.awaitRuns(1)
		c.cancel(call)
		again := c.start("tools/call", slowMemo)

		other := w.connect(patient)
		other.start("tools/call", slowNote)
		w.awaitRuns(2)
		other.vanish()
		other = w.connect(patient)
		otherAgain := other.start("tools/call", slowNote)

		w.release()
		w.Contains(c.answer(again), "Done.", "not run again")
		w.Contains(other.answer(otherAgain), "Done.", "not run again")
		w.want(2, 2)
	})
}

func TestEachOfSeveralIdenticalWritesCanBeRejoined(t *testing.T) {
	inBothForms(t, func(w *world) {
		c := w.connect(patient)
		var calls []int
		for i := range 3 {
			calls = append(calls, c.start("tools/call", slowMemo))
			w.awaitRuns(i + 1)
		}
		for i, call := range calls[:2] {
			c.cancel(call)
			w.awaitWaiting(w.request(i+1), false)
		}
		w.release()
		w.Contains(c.answer(calls[2]), ownResult)

		c = w.connect(patient)
		for i := range 2 {
			w.Contains(c.call(slowMemo), "not run again", w.request(i+1))
		}
		w.want(3, 3)
		w.Contains(c.call(slowMemo), ownResult)
		w.want(4, 4)
	})
}

func TestIdenticalAllowedWritesOfSeveralGatewaysEachRun(t *testing.T) {
	inBothForms(t, func(w *world) {
		clients := []*client{w.connect(patient), w.connect(patient)}
		for _, c := range clients {
			c.start("tools/call", slowNote)
		}
		w.awaitRuns(2)
		w.release()
		for _, c := range clients {
			w.Contains(c.answer(c.lastID), ownResult)
		}
		for i := range 20 {
			w.Contains(clients[i/2%2].call(slowNote), ownResult)
		}
		w.want(22, 22)
	})
}

func TestAWriteWhoseServerDiesIsUnknownAtOnce(t *testing.T) {
	inBothForms(t, func(w *world) {
		w.Contains(w.connect(patient).call(`{"name":"memo","arguments":{"crash":true}}`), "unknown whether this call ran")
		w.Await(w.request(1), "unknown")
	})
}
