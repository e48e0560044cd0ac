package deploy_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gatepost-bot/gatepost/deploy"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestManifestMeetsSlacksSchema(t *testing.T) {
	// Go has no lookahead. This one guards domain names, of which the manifest has none.
	source := bytes.ReplaceAll(testenv.Shared(t, "slack-payloads/manifest.schema.1.0.0.json"), []byte(`(?![\\.\\-])`), nil)
	published, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		t.Fatal(err)
	}
	manifest, err := jsonschema.UnmarshalJSON(strings.NewReader(deploy.SlackManifest))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	if err := compiler.AddResource("manifest.json", published); err != nil {
		t.Fatal(err)
	}
	if err := compiler.MustCompile("manifest.json").Validate(manifest); err != nil {
		t.Error(err)
	}
}
