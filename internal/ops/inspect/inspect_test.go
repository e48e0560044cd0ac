package inspect

import (
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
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
