package demo

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

func TestTheModelAsksOnlyForWhatWasSaid(t *testing.T) {
	for said, want := range map[string]string{
		"refund 80 on order A-1042":                  `refund {"order":"A-1042","amount":80,"method":"card"}`,
		"Please  refund $1,200.50 for a-7!":          `refund {"order":"A-7","amount":1200.50,"method":"card"}`,
		"cancel orders A-1, A-2 because A-3 came":    `A-3 came.cancel_order {"order":"A-1"}cancel_order {"order":"A-2"}`,
		"note on order A-1: pack it with A-2":        `add_note {"order":"A-1","note":"pack it with A-2"}`,
		"note on order A-1: late because it snowed.": `add_note {"order":"A-1","note":"late because it snowed."}`,
		"what is the balance?":                       `list_ledger {}`,
		"do not refund 80 on order A-1042":           model().Help,
		"refund 1,5 on order A-1042":                 model().Help,
		"refund -80 on order A-1042":                 model().Help,
		"hello":                                      model().Help,
	} {
		turn := say(said)
		got := turn.Text
		for _, call := range turn.Calls {
			got += call.Name + " " + call.Args
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", said, got, want)
		}
	}
}

func TestTheModelUnderstandsItsExamplesAndEveryScenario(t *testing.T) {
	sentences := strings.Split(model().Help, "\n- ")[1:]
	for _, s := range scenarios() {
		sentences = append(sentences, orderSlot.ReplaceAllString(s.Say, "A-1"))
	}
	for _, sentence := range sentences {
		if len(say(sentence).Calls) == 0 {
			t.Errorf("%q makes no call", sentence)
		}
	}
}

func say(text string) modelsim.Turn {
	return script(modelsim.Request{Messages: []modelsim.Message{{Role: "user", Content: text}}})
}

func TestTheLedgerRefusesWhatItCannotPay(t *testing.T) {
	l := newLedger()
	for _, dollars := range []float64{0, -1, 0.001, 1.005, 25_000.01, 1e300} {
		if _, err := l.refund("A-1", dollars, "card"); err == nil {
			t.Errorf("it paid %v", dollars)
		}
	}
	if _, err := l.refund("A-1", 19.99, "card"); err != nil || l.statement().Balance != "$24,980.01" {
		t.Errorf("19.99 leaves %v: %v", l.statement(), err)
	}
}

func TestTheShopAndTheStoreNeedTheirSecrets(t *testing.T) {
	s, err := openShop()
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	for _, path := range []string{"/mcp", "/v1/chat/completions"} {
		answer := httptest.NewRecorder()
		if s.server.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, nil)); answer.Code != http.StatusUnauthorized {
			t.Errorf("%s is a %d", path, answer.Code)
		}
	}

	store, _, err := startStore()
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	stranger := redis.NewClient(&redis.Options{Addr: store.Addr()})
	defer stranger.Close()
	if err := stranger.Set(t.Context(), "key", "value", 0).Err(); !redis.IsAuthError(err) {
		t.Errorf("a write without the password gives %v", err)
	}
}

func TestATakenPortGivesWayToALaterOne(t *testing.T) {
	taken, err := listen("localhost:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	first := taken.Addr().(*net.TCPAddr).Port
	next, err := listenFrom(first)
	if err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if got := next.Addr().(*net.TCPAddr); got.Port <= first || !got.IP.IsLoopback() {
		t.Errorf("after %d it took %v", first, got)
	}
}
