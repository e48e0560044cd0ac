package mcpgate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	// answerTime is how long a server's question waits for the client to come back.
	answerTime = 10 * time.Minute
	// handoverTime is how long a message waits for the round that is to take it.
	handoverTime = 3 * time.Second
	// questionKey names the one question of a round.
	questionKey = "question"
)

// Handover takes messages between the rounds of a request, which may reach different replicas.
type Handover interface {
	// HandOver reports whether the message was taken before ctx ended.
	HandOver(ctx context.Context, name string, message []byte) (taken bool)
	// AwaitHandover returns nil if ctx ends first.
	AwaitHandover(ctx context.Context, name string) []byte
}

// roundTrip is a modern request whose server may have questions for the client.
//
// A question ends the client's request with input_required, but the work goes on
// here, under the same claim. The client's next round only brings the answer. So
// one approval covers all rounds, and none of them can change the call.
type roundTrip struct {
	*session
	request   rpc.Message
	questions chan rpc.Message
	ended     chan ending
	// abandon tells the work that its caller has gone.
	abandon context.CancelFunc
}

type ending struct {
	response rpc.Message
	confirm  func(sent bool)
}

// brought is what a later round hands over.
type brought struct {
	Answer json.RawMessage `json:"answer,omitempty"`
	// ReplyTo is the name under which that round awaits its response.
	ReplyTo string `json:"reply_to"`
}

// firstRound starts a request, and returns its response or the first question.
func (s *session) firstRound(ctx context.Context, m rpc.Message, wait time.Duration, reply rpc.Sink) (response rpc.Message, confirm func(sent bool)) {
	caller, abandon := context.WithCancel(context.WithoutCancel(ctx))
	outlast := context.AfterFunc(ctx, abandon)
	t := &roundTrip{session: s, request: m, questions: make(chan rpc.Message, 16), ended: make(chan ending, 1), abandon: abandon}
	s.work.Go(func() {
		response, confirm := s.answer(caller, m, wait, func(said rpc.Message) error {
			switch {
			case said.IsRequest():
				return t.queue(said)
			case said.Method != "notifications/cancelled" && ctx.Err() == nil:
				return reply(said)
			default:
				return nil // only the first round has a stream for it
			}
		})
		t.ended <- ending{response, confirm}
	})
	select {
	case end := <-t.ended:
		return end.response, end.confirm
	case question := <-t.questions:
		outlast()
		state := rand.Text()
		return inputRequired(question, state), func(sent bool) { s.work.Go(func() { t.carryOn(question, state, sent) }) }
	}
}

func (t *roundTrip) queue(question rpc.Message) error {
	select {
	case t.questions <- question:
		return nil
	default:
		return errNotListening
	}
}

func inputRequired(question rpc.Message, state string) rpc.Message {
	asked := rpc.Object{}.WithText("method", question.Method).With("params", question.Params)
	return rpc.Message{Result: rpc.Object{}.WithText("resultType", tools.InputRequired).
		With("inputRequests", rpc.Object{}.With(questionKey, asked.JSON()).JSON()).WithText("requestState", state).JSON()}
}

// roundName is where the answer to a question is awaited. Only the same caller
// finds it, with the same request and the state that came with the question.
func (s *session) roundName(m rpc.Message, state string) string {
	return store.Name(s.owner, m.Method, tools.NameIn(m), string(rpc.Members(m.Params).Get("arguments")), state)
}

// carryOn serves the later rounds, until the request ends or its client does not come back.
func (t *roundTrip) carryOn(question rpc.Message, state string, sent bool) {
	defer t.abandon()
	for sent {
		round, ok := t.awaitRound(state)
		if !ok {
			break
		}
		t.answerServer(answerTo(question, round.Answer))
		select {
		case end := <-t.ended:
			end.settle(t.handOver(round.ReplyTo, end.response.Bytes()))
			return
		case question = <-t.questions:
			state = rand.Text()
			sent = t.handOver(round.ReplyTo, inputRequired(question, state).Bytes())
		}
	}
	for t.abandon(); ; {
		t.answerServer(answerTo(question, nil))
		select {
		case end := <-t.ended:
			end.settle(false)
			return
		case question = <-t.questions:
		}
	}
}

func (t *roundTrip) awaitRound(state string) (round brought, ok bool) {
	ctx, cancel := context.WithTimeout(t.life, answerTime)
	defer cancel()
	err := json.Unmarshal(t.handover.AwaitHandover(ctx, t.roundName(t.request, state)), &round)
	return round, err == nil
}

func answerTo(question rpc.Message, answer json.RawMessage) rpc.Message {
	if answer == nil {
		return rpc.Errorf(rpc.InternalError, "The client gave no answer.").WithID(question.ID)
	}
	return rpc.Message{ID: question.ID, Result: answer}
}

func (e ending) settle(sent bool) {
	if e.confirm != nil {
		e.confirm(sent)
	}
}

func (s *session) handOver(name string, message []byte) (taken bool) {
	ctx, cancel := context.WithTimeout(context.Background(), handoverTime)
	defer cancel()
	return s.handover.HandOver(ctx, name, message)
}

// nextRound hands a client's answer to the request that awaits it, and returns what comes of that.
func (s *session) nextRound(ctx context.Context, m rpc.Message, params rpc.Object) rpc.Message {
	round := brought{Answer: params.Object("inputResponses").Get(questionKey), ReplyTo: rand.Text()}
	message, err := jsonarg.Marshal(round)
	if err != nil || !s.handOver(s.roundName(m, params.Text("requestState")), message) {
		return rpc.Errorf(rpc.InvalidParams, "Nothing awaits this requestState with these arguments: it is used up, too old, or another request's. "+
			"Make the request again without it. That does not run a call twice.")
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	response, err := rpc.Parse(s.handover.AwaitHandover(ctx, round.ReplyTo))
	if err != nil {
		return rpc.Errorf(rpc.InternalError, "The server got the answer, and has not replied. Make the request again to learn how it ended.")
	}
	return response
}

// inProcess is the Handover of a gateway that is one process.
type inProcess struct {
	// awaited maps a name to the channel of whoever hands over or awaits it.
	awaited sync.Map
}

func (p *inProcess) channel(name string) chan []byte {
	entry, _ := p.awaited.LoadOrStore(name, make(chan []byte))
	channel, _ := entry.(chan []byte)
	return channel
}

func (p *inProcess) HandOver(ctx context.Context, name string, message []byte) bool {
	defer p.awaited.Delete(name)
	select {
	case p.channel(name) <- message:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *inProcess) AwaitHandover(ctx context.Context, name string) []byte {
	defer p.awaited.Delete(name)
	select {
	case message := <-p.channel(name):
		return message
	case <-ctx.Done():
		return nil
	}
}
