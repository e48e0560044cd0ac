package agent_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// recounting is a model that repeats all that people have said.
func recounting(r modelsim.Request) modelsim.Turn {
	var said []string
	for _, message := range r.Messages {
		if message.Role == "user" {
			said = append(said, message.Content)
		}
	}
	return modelsim.Turn{Text: strings.Join(said, ",")}
}

func TestEachMessageIsHeardOnceByRacingReplicas(t *testing.T) {
	w := newWorld(t, recounting)
	second := w.addReplica()
	w.schedule(second)
	for _, ts := range []string{"1.000", "2.000", "1.000", "3.000"} {
		var deliveries sync.WaitGroup
		for _, host := range slices.Repeat([]*agent.Host{w.host, second.host}, 5) {
			deliveries.Go(func() {
				must(host.Hear(t.Context(), agent.Heard{Agent: "clerk", Thread: thread, TS: ts, From: "UASKER", Text: ts}))
			})
		}
		deliveries.Wait()
	}
	if got := w.await(must(w.host.InThread(t.Context(), thread)).ID, agent.Succeeded).Output; got != "1.000,2.000,3.000" {
		t.Errorf("the model heard %s", got)
	}
}

func TestWordsSpokenWhileTheModelThinksAreAnswered(t *testing.T) {
	w := newWorld(t, recounting)
	release := w.model.Hold()
	id := w.say("1.000", "one")
	testenv.Eventually(t, "the model to be asked", func() bool { return len(w.model.Requests()) == 1 })
	w.say("2.000", "two")
	release()
	if run := w.await(id, agent.Succeeded); run.Output != "one,two" || len(run.Replies) != 2 {
		t.Errorf("got %+v", run)
	}
}

func TestWordsBesideACardAreAcknowledgedAndDecideNothing(t *testing.T) {
	w := newWorld(t, calling(call("refund", 1)))
	id := w.say("1.000", "Refund it")
	w.await(id, agent.Waiting)
	run := must(w.host.Hear(t.Context(), agent.Heard{Agent: "clerk", Thread: thread, TS: "2.000", From: "USECOND", Text: "wait, why?"}))
	if ack := run.Replies[1]; run.Status != agent.Waiting || ack.FromModel || !strings.Contains(ack.Text, "not a decision") {
		t.Errorf("got %+v", run)
	}
	w.wantCalls()

	w.approve(id)
	if next := w.awaitRequest(id, request.Pending); !slices.Equal(next.Askers(), []string{"UASKER", "USECOND"}) {
		t.Errorf("the next call is for %s", next.Askers())
	}
	sent := w.model.Requests()[1].Messages
	if len(sent) != 5 || sent[3].Content != `did refund {"id":1}` || sent[4].Content != "wait, why?" {
		t.Errorf("the model was sent %+v", sent)
	}
}

func TestAThreadStaysWithItsAgent(t *testing.T) {
	w := newWorld(t, recounting)
	w.say("1.000", "Hi")
	_, err := w.host.Hear(t.Context(), agent.Heard{Agent: "other", Thread: thread, TS: "2.000", From: "UASKER", Text: "Hi"})
	if request.CodeOf(err) != request.Forbidden {
		t.Errorf("got %v", err)
	}
}

func TestAStartedRunOpensAThreadThatContinuesIt(t *testing.T) {
	w := newIdleWorld(t, calling(call("refund", 1)))
	run, _, err := w.host.Start(t.Context(), agent.Start{Agent: "clerk", Key: "k", Input: "Go", Channel: "#team"})
	check(err)
	if _, err := w.host.InThread(t.Context(), thread); request.CodeOf(err) != request.NotFound {
		t.Errorf("got %v", err)
	}
	check(w.host.StatusPosted(t.Context(), run.ID, thread))
	check(w.host.StatusPosted(t.Context(), run.ID, request.Message{Channel: "CTEAM", TS: "9.000"}))
	w.schedule(w.replica)
	if got := w.awaitRequest(run.ID, request.Pending).Thread; got != thread {
		t.Errorf("the request's thread is %v", got)
	}
	w.await(run.ID, agent.Waiting)
	if id := w.say("2.000", "Well?"); id != run.ID {
		t.Errorf("the thread's run is %s, want %s", id, run.ID)
	}
	check(w.host.ReplySent(t.Context(), run.ID, 1))
	check(w.host.ReplySent(t.Context(), run.ID, 0))
	if owed := must(w.host.InThread(t.Context(), thread)).Replies; len(owed) != 1 || owed[0].Seq != 2 {
		t.Errorf("still owed: %+v", owed)
	}
}

func TestARunGoesOnIfItsThreadNeverOpens(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	w := newWorld(t, calling(call("lookup", 1)))
	run, _, err := w.host.Start(t.Context(), agent.Start{Agent: "clerk", Key: "k", Input: "Go", Channel: "CNOWHERE"})
	check(err)
	wantIn(t, w.await(run.ID, agent.Succeeded).Output, "did lookup")
}

func TestStartIsSafeToRepeatAndRefusesBadInput(t *testing.T) {
	w := newWorld(t, recounting)
	start := agent.Start{Agent: "clerk", Key: "k", Input: "Go"}
	first, created, err := w.host.Start(t.Context(), start)
	check(err)
	second, createdAgain, err := w.host.Start(t.Context(), start)
	check(err)
	if run := w.await(first.ID, agent.Succeeded); !created || createdAgain || second.ID != first.ID || run.Output != "Go" || run.Replies != nil {
		t.Errorf("created %v and %v: %+v", created, createdAgain, run)
	}
	for bad, want := range map[agent.Start]request.Code{
		{Agent: "clerk", Key: "k", Input: "Stop"}:                       request.KeyReused,
		{Agent: "clerk", Key: "k", Input: "Go", Channel: "CTEAM"}:       request.KeyReused,
		{Agent: "remote", Key: "new", Input: "Go"}:                      request.Forbidden,
		{Agent: "clerk", Input: "Go"}:                                   request.Invalid,
		{Agent: "clerk", Key: "new", Input: " "}:                        request.Invalid,
		{Agent: "clerk", Key: "new", Input: "Go", Channel: "<!here>"}:   request.Invalid,
		{Agent: "clerk", Key: "new", Input: strings.Repeat("a", 1<<20)}: request.TooLarge,
	} {
		if _, _, err := w.host.Start(t.Context(), bad); request.CodeOf(err) != want {
			t.Errorf("%.20v: got %v, want %s", bad, err, want)
		}
	}
	for _, id := range []string{"", "run_nonsense", "run_0aaaaaaaaaaaaaaaaaaa"} {
		if _, err := w.host.Get(t.Context(), id); request.CodeOf(err) != request.NotFound {
			t.Errorf("%q: got %v", id, err)
		}
	}
}
