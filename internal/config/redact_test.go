package config

import (
	"slices"
	"strings"
	"testing"
)

func mustRefuse(t *testing.T, text, want string) {
	t.Helper()
	if _, err := Parse("g.yaml", []byte(text), lookupIn(nil)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s\n got %v\nwant %s", text, err, want)
	}
}

func TestANearMissInRedactIsRefusedWithItsSpelling(t *testing.T) {
	for entry, want := range map[string]string{
		`"items[0].pin"`: "write items.pin", `"items[*].pin"`: "write items.pin", `"items.*.pin"`: "write items.pin",
		`"$..pin"`: "write pin", `".pin"`: "write pin", `"**.pin"`: "write pin", `"{{args.pin}}"`: "write args.pin",
		`"*_pin"`: "list each in full", `"$"`: "list each in full", "pin，cvv": "list each in full", "pin、cvv": "list each in full",
		"pin|cvv": "list each in full", "pin cvv": "write [pin, cvv]",
	} {
		mustRefuse(t, minimal+"rules: [{tools: a, redact: ["+entry+"]}]", want)
	}
	mustRefuse(t, minimal+"rules: [{tools: a, editable: [amount，memo]}]", "list each in full")

	file := mustParse(t, `defaults: {channel: C01, approvers: U01SAM, redact: [PIN, $.pin, items.0.pin, /user/pin, "Card number"]}`)
	if got := file.Policy.Default().Redact; !slices.Equal(got, []string{"PIN", "$.pin", "items.0.pin", "/user/pin", "Card number"}) {
		t.Errorf("got %q", got)
	}
}

func TestPeopleAreNotAChannel(t *testing.T) {
	for _, text := range []string{
		"defaults: {channel: HERE, approvers: U01SAM}",
		minimal + "rules: [{tools: a, channel: HERE}]",
		minimal + "digest: {cron: '@daily', channel: HERE}",
		minimal + "report: {cron: '@daily', channel: HERE}",
		minimal + "agents: {a: {model: {name: m, api_key: k}, schedules: {cron: '@daily', input: Go, channel: HERE}}}",
	} {
		for _, people := range []string{"U0123ABCD", "W0123ABCD", "S0123ABCD", "UABCDEFGH", "noor@example.com", `"@noor"`} {
			mustRefuse(t, strings.Replace(text, "HERE", people, 1), "names people, not a channel")
		}
		for _, channel := range []string{"C0123ABCD", "support", "SUPPORT", `"#u2"`, `"#S3"`} {
			mustParse(t, strings.Replace(text, "HERE", channel, 1))
		}
	}
}
