package bot

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// This is the service's side of `gatepost doctor`; checker.go has the other. Slack sends each click to any one
// of an app's connections, so doctor never connects beside a running service. The service passes on what
// belongs to doctor's test cards, and counts Slack's connections for it. The two talk by announcements,
// so nothing is stored.

const (
	// testIDPrefix starts the ids on doctor's test cards, and no id of a record.
	testIDPrefix = "doctor_"
	// checkVerb is the slash command by which the person who runs doctor says who they are.
	checkVerb = "doctor"
	// checkPrefix starts the announcements.
	checkPrefix = "doctor:"
)

// testID finds the code of a run of doctor at the start of a control's value, or of a block's id.
var testID = regexp.MustCompile(`(?:^|"block_id":\s*")` + testIDPrefix + `([a-z0-9]+)`)

// checkNote is one announcement. One field beside Code is set.
type checkNote struct {
	// Code names the run of doctor.
	Code string `json:"code,omitempty"`
	// RollCall asks each replica to answer with Present. A replica that starts says so unasked.
	RollCall bool     `json:"roll_call,omitempty"`
	Present  *Replica `json:"present,omitempty"`
	// Count asks the replica of that name to answer with Counted.
	Count    string      `json:"count,omitempty"`
	Counted  *int        `json:"counted,omitempty"`
	Received *TestAction `json:"received,omitempty"`
}

// Replica is what a running replica says of itself.
type Replica struct {
	Name string `json:"name"`
	// Socket is set if it receives over Socket Mode.
	Socket bool `json:"socket"`
	inbound.SocketStatus
}

// TestAction is what Slack delivered about a test card or a run of doctor.
type TestAction struct {
	// User typed the slash command, or caused Interaction. It is empty when a test card has been deleted.
	User string `json:"user,omitempty"`
	// Interaction is a click or a submission as Slack sent it, but for its credentials.
	Interaction json.RawMessage `json:"interaction,omitempty"`
}

func announceNote(ctx context.Context, s *store.Store, note checkNote) error {
	encoded, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return s.Announce(ctx, checkPrefix+base64.RawURLEncoding.EncodeToString(encoded))
}

func readNote(wake store.Wake) (note checkNote, ok bool) {
	encoded, ok := strings.CutPrefix(wake.Subject, checkPrefix)
	if !ok {
		return note, false
	}
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	return note, err == nil && json.Unmarshal(decoded, &note) == nil
}

// testNote reports whether a delivery is doctor's. It goes only by what Gatepost or the person
// wrote, and never by an agent's text, which could otherwise keep a click from its request.
func testNote(kind inbound.Kind, payload json.RawMessage) (note checkNote, origin inbound.Origin, ok bool) {
	if kind == inbound.Commands {
		command, _ := inbound.Decode[inbound.Command](payload)
		words := strings.Fields(strings.ToLower(strings.ReplaceAll(command.Text, "`", "")))
		if len(words) != 2 || words[0] != checkVerb {
			return note, origin, false
		}
		return checkNote{Code: words[1], Received: &TestAction{User: command.UserID}}, command.Origin(), true
	}
	if !bytes.Contains(payload, []byte(testIDPrefix)) {
		return note, origin, false
	}
	var named []byte
	note.Received = &TestAction{}
	if kind == inbound.Events {
		event, _ := inbound.Decode[inbound.Event](payload)
		named, origin = event.Deleted().Blocks, event.Origin()
	} else {
		in, _ := inbound.Decode[inbound.Interaction](payload)
		if named, origin = []byte(in.View.PrivateMetadata), in.Origin(); len(in.Actions) == 1 {
			named = []byte(in.Actions[0].Value)
		}
		if !bytes.HasPrefix(named, []byte(testIDPrefix)) {
			return note, origin, false
		}
		note.Received = &TestAction{User: in.User.ID, Interaction: withoutCredentials(payload)}
	}
	found := testID.FindSubmatch(named)
	if found == nil {
		return note, origin, false
	}
	note.Code = string(found[1])
	return note, origin, true
}

func withoutCredentials(payload json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(payload, &fields) // it has been decoded once
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return name == "token" || strings.HasPrefix(name, "response_url")
	})
	stripped, _ := json.Marshal(fields)
	return stripped
}

// passingTestsOn returns a handler that gives doctor's deliveries to pass, and all others to next.
func (s *Slack) passingTestsOn(pass func(context.Context, checkNote) error, next inbound.Handler) inbound.Handler {
	return func(ctx context.Context, kind inbound.Kind, payload json.RawMessage) (answer inbound.Answer, err error) {
		note, origin, ok := testNote(kind, payload)
		if !ok {
			return next(ctx, kind, payload)
		}
		if _, _, err := s.actor(ctx, origin); err != nil {
			return answer, err
		}
		if kind == inbound.Commands {
			answer.Body = map[string]string{
				"response_type": slack.ResponseTypeEphemeral,
				"text":          "If gatepost doctor --live is waiting for that code, its test cards are on their way to your DMs.",
			}
		}
		return answer, pass(ctx, note)
	}
}

func (b *Bot) passToDoctor(ctx context.Context, note checkNote) error {
	return announceNote(ctx, b.Store, note)
}

// answerWithin bounds a replica's answer to doctor, which may take a new connection to Slack.
const answerWithin = 10 * time.Second

// answerDoctor listens for doctor's questions.
func (b *Bot) answerDoctor(wake store.Wake) {
	asked, ok := readNote(wake)
	if !ok || !asked.RollCall && asked.Count != b.name {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), answerWithin)
		defer cancel()
		answer, err := checkNote{Code: asked.Code}, error(nil)
		if asked.RollCall {
			answer.Present = b.presence()
		} else {
			answer.Counted = new(int)
			*answer.Counted, err = b.receiver.CountOthers(ctx, b.Slack.socketAddress)
		}
		if err == nil {
			err = b.passToDoctor(ctx, answer)
		}
		if err != nil {
			b.Log.Warn("cannot answer gatepost doctor", "error", err)
		}
	}()
}

func (b *Bot) presence() *Replica {
	return &Replica{Name: b.name, Socket: b.Slack.env.SlackAppToken != "", SocketStatus: b.receiver.SocketStatus()}
}

// otherProcesses counts the processes beside this one that have the store open.
func otherProcesses(ctx context.Context, s *store.Store) (total int, err error) {
	peers, err := s.Peers(ctx)
	for _, n := range peers {
		total += n
	}
	return total, err
}

// warnOfStrays warns if Slack counts more connections beside this replica's than the other replicas can hold.
func (b *Bot) warnOfStrays(ctx context.Context, others int) {
	if others == 0 {
		return
	}
	if replicas, err := otherProcesses(ctx, b.Store); err == nil && others > replicas*inbound.Connections {
		b.Log.Warn("Slack counts Socket Mode connections that no replica holds, and the clicks that it sends there are lost. "+
			"Either they are dead, which can last for hours, or another deployment uses this app. Run gatepost doctor", "connections", others-replicas*inbound.Connections)
	}
}
