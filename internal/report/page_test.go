package report

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gatepost-bot/gatepost/internal/testkit/browsertest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
)

func TestThePageFitsADesktopAndAPhoneAndFetchesNothing(t *testing.T) {
	t.Parallel()
	browser := browsertest.New(t)
	for _, c := range []struct {
		name   string
		report *Report
		says   string
	}{
		{"report", sample(t), "212 of 212 calls of add_tag"},
		{"hostile", hostile(t), "<script>document.title='taken'</script>"},
		{"empty", reportOf(t, gatetest.Parse(t, gatetest.Defaults)), "No calls were made."},
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "report.html"))
		browser.Check(err)
		browser.Check(c.report.WritePage(file))
		browser.Check(file.Close())
		browser.Do(chromedp.Navigate("file://" + file.Name()))
		browser.Reads("body", c.says)
		browser.Until(`performance.getEntriesByType("resource").length === 0 && !document.querySelector("script, img")`)
		for _, width := range []int64{1100, 360} {
			browser.Do(chromedp.EmulateViewport(width, 810))
			browser.Until(fmt.Sprintf("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", width))
			browser.Screenshot(fmt.Sprint(c.name, "-", width))
		}
	}
}
