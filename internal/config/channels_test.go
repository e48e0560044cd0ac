package config_test

import (
	"slices"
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
