// Package version says which build of Gatepost this is.
package version

import (
	"runtime/debug"
	"slices"
)

const module = "github.com/gatepost-bot/gatepost"

// stamped is set by the linker in a release or an image, whose source may have no git history.
var stamped string

// String is the release, or Go's pseudo-version of the commit, or else "devel".
func String() string {
	if stamped != "" {
		return stamped
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		// In a program that embeds Gatepost, it is one of the dependencies.
		for _, m := range slices.Concat([]*debug.Module{&build.Main}, build.Deps) {
			if m.Path == module && m.Replace == nil && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
