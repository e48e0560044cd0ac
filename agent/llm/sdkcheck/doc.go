// Package sdkcheck holds the model providers, and their stand-in, to the
// official SDKs of OpenAI and Anthropic. It is a module of its own, because
// those take minutes to build. This builds them without optimisation:
//
//	go test -vet=off -gcflags='github.com/anthropics/...=-N -l -dwarf=false' -gcflags='github.com/openai/...=-N -l -dwarf=false' .
package sdkcheck
