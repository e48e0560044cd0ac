package config_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/config"
)

func TestChannelsIncludeThoseOfScheduledPosts(t *testing.T) {
	file, err := config.Parse("gatepost.yaml", []byte(`defaults: {channel: C0APPROVALS, approvers: [U0ANA]}
rules: [{tools: pay, channel: C0FINANCE}, {tools: tag}]
digest: {cron: "0 9 * * *", channel: C0DAILY}
report: {cron: "0 9 * * mon", channel: C0WEEKLY}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := file.Channels(); !slices.Equal(got, []string{"C0APPROVALS", "C0FINANCE", "C0DAILY", "C0WEEKLY"}) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyCardsCanGoToTheApproversDMs(t *testing.T) {
	const defaults = `defaults: {channel: "@Approvers", approvers: [U0ANA]}` + "\n"
	file, err := config.Parse("gatepost.yaml", []byte(defaults+`rules: [{tools: pay, channel: C0FINANCE}]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := file.Policy.Default().Channel; got != "@approvers" || !slices.Equal(file.Channels(), []string{"C0FINANCE"}) {
		t.Errorf("the default is %q, and the channels are %q", got, file.Channels())
	}
	for text, want := range map[string]string{
		`digest: {cron: "0 9 * * *"}`:                        "say where this is posted",
		`report: {cron: "0 9 * * *", channel: "@approvers"}`: "names people",
		`rules: [{tools: pay, channel: "@ana"}]`:             `"@approvers" for their DMs`,
	} {
		if _, err := config.Parse("gatepost.yaml", []byte(defaults+text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
