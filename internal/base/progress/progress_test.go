package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLineIsRedrawnAndThenErased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		m := start(&out, "Exporting")
		m.Add(3)
		time.Sleep(redrawEvery + time.Millisecond)
		m.Expect(12)
		time.Sleep(redrawEvery)
		m.Stop()
		if want := "\r\x1b[KExporting 3\r\x1b[KExporting 3 of 12 (25%)\r\x1b[K"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}

func TestAPipeGetsNothing(t *testing.T) {
	var out strings.Builder
	m := Start(&out, "Exporting")
	m.Expect(2)
	m.Add(1)
	m.Stop()
	if out.Len() > 0 {
		t.Errorf("got %q", out.String())
	}
}
