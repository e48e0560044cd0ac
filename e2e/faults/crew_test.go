//go:build linux

package faults

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// worker is the suite's end of a worker process.
type worker struct {
	*process
	url string
	// paused keeps new tasks away.
	paused atomic.Bool
	// began is nudged whenever the tool begins.
	began chan struct{}
	// listening ends when the ledger has all that the worker's processes printed.
	listening sync.WaitGroup

	input    atomic.Pointer[os.File]
	serial   atomic.Int64
	assigned sync.Map // serial → assignment
}

type assignment struct {
	call *call
	over chan<- struct{}
}

func startWorker(t *testing.T, url string) *worker {
	w := &worker{process: newProcess(t), url: url, began: make(chan struct{})}
	must(t, w.restart())
	return w
}

// restart is kill -9, if the worker runs, and a new start. Its tasks die with it.
func (w *worker) restart() error {
	w.kill()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	_ = w.input.Swap(input).Close()
	w.listening.Go(func() { w.listen(output) })
	command := exec.Command(self)
	command.Env, command.Stdin, command.Stdout = append([]string{workerVariable + "=" + w.url}, thrift...), stdin, stdout
	return w.launch(command)
}

func (w *worker) listen(output io.ReadCloser) {
	defer output.Close()
	for lines := json.NewDecoder(output); ; {
		var n news
		if lines.Decode(&n) != nil {
			return
		}
		found, _ := w.assigned.Load(n.Serial)
		switch a := found.(assignment); {
		case n.Effect != nil:
			a.call.act(*n.Effect)
		case n.Over:
			nudge(a.over)
		default:
			nudge(w.began)
		}
	}
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// assign has the worker try to run a call, and nudges over afterwards. A task for a dead worker is lost.
func (w *worker) assign(c *call, over chan<- struct{}) {
	t := task{Serial: int(w.serial.Add(1)), Agent: c.agent, Tool: c.desk.tool(c.rule), Args: c.args, Takes: 10 * time.Millisecond}
	switch roll := c.dice.IntN(100); {
	case c.batched:
		t.ID = c.id()
	case roll < 3:
		t.Takes = lease / 4 // long enough for a heartbeat
	case roll < 6:
		t.Fails = true
	}
	w.assigned.Store(t.Serial, assignment{c, over})
	_ = json.NewEncoder(w.input.Load()).Encode(t)
}

// awaitTool returns as the tool begins, or after three seconds in which it did not.
func (w *worker) awaitTool() {
	select {
	case <-w.began:
	case <-time.After(3 * time.Second):
	}
}

// dismiss lets the worker finish, so that the ledger is complete.
func (w *worker) dismiss() {
	_ = w.input.Load().Close()
	w.listening.Wait()
}
