// Package deploy holds the files that set Gatepost up, for the commands that need them.
package deploy

import _ "embed"

// SlackManifest is the JSON from which Slack creates the app.
//
//go:embed slack-manifest.json
var SlackManifest string
