package inspect

import (
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

func TestASecretOfTheReviewedCallIsMaskedInItsUndo(t *testing.T) {
	undo := &request.Request{Note: "refused for mangotreehouse and pearorchard"}
	undo.Args = []byte(`{}`)
	undo.Undoes = &request.Reviewed{Args: []byte(`{"password":"mangotreehouse"}`), Meta: []byte(`{"password":"pearorchard"}`)}
	var out strings.Builder
	if err := Show(&out, 0, Mask(undo, nil), time.Now()); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); !strings.Contains(text, "refused for") || strings.Contains(text, "mango") || strings.Contains(text, "orchard") {
		t.Errorf("got:\n%s", text)
	}
}

func TestASecretOfAnEarlierEditIsMaskedInTheHistory(t *testing.T) {
	r := &request.Request{Revision: 3, Edited: []byte(`{"pin":"333333"}`)}
	r.Args, r.Gate.Redact = []byte(`{"pin":"111111"}`), []string{"pin"}
	rows := []audit.Row{
		{Type: "edited", Message: "It is 222222", Changes: []audit.Change{{Name: "pin", Before: []byte(`"111111"`), After: []byte(`"222222"`)}}},
		{Type: "edited", Message: "Not 222222", Changes: []audit.Change{{Name: "pin", Before: []byte(`"222222"`), After: []byte(`"333333"`)}}},
	}
	var out strings.Builder
	if err := Show(&out, 0, Mask(r, rows), time.Now()); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); !strings.Contains(text, "It is") || strings.Contains(text, "222222") {
		t.Errorf("got:\n%s", text)
	}
}
