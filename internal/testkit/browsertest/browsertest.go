// Package browsertest drives a real Chromium for tests. Its methods end the test
// when something goes wrong.
package browsertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// hangLimit only ends a hung test.
const hangLimit = 4 * time.Minute

var screenshots = flag.String("screenshots", "", "save screenshots in this `folder`")

// Browser is one tab.
type Browser struct {
	t   testing.TB
	ctx context.Context
}

// New prepares a browser, which starts at its first use.
func New(t testing.TB) Browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.WSURLReadTimeout(hangLimit),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return Browser{t, ctx}
}

// Context ends when the browser does.
func (b Browser) Context() context.Context { return b.ctx }

// Check ends the test on an error.
func (b Browser) Check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Do takes steps in order.
func (b Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.Check(chromedp.Do(b.ctx, steps...))
}

// Until waits for a JavaScript expression to be truthy.
func (b Browser) Until(condition string) {
	b.t.Helper()
	testenv.Eventually(b.t, condition, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		b.Check(err)
		return holds
	})
}

// Reads waits until the first element that matches shows a text.
func (b Browser) Reads(selector, text string) {
	b.t.Helper()
	b.Until(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// Click clicks the first element that matches, with the mouse.
func (b Browser) Click(selector string) {
	b.t.Helper()
	b.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Press waits for a visible button with the label inside what matches, and clicks
// the last one. It finds and clicks in one step, so a redraw cannot come between.
func (b Browser) Press(within, label string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`[...document.querySelectorAll(%q)]
		.filter((button) => button.checkVisibility() && button.textContent === %q)
		.slice(-1).map((button) => button.click()).length`, within+" button", label))
}

// Write types into the first element that matches.
func (b Browser) Write(selector, keys string) {
	b.t.Helper()
	b.Do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// Screenshot saves the viewport, if the test was run with -screenshots.
func (b Browser) Screenshot(name string) {
	if *screenshots != "" {
		b.Until("document.getAnimations().map((animation) => animation.finish())")
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.Check(err)
		b.Check(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

// Portrait saves the first element that matches, if the test was run with -screenshots.
func (b Browser) Portrait(name, selector string) {
	if *screenshots != "" {
		b.Until("document.getAnimations().map((animation) => animation.finish())")
		picture, err := chromedp.Run(b.ctx, chromedp.Screenshot(chromedp.CSS(selector)))
		b.Check(err)
		b.Check(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}
