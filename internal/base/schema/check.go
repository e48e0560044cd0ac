package schema

import (
	"crypto/sha256"
	"encoding/json"
	"sync"
)

const maxRemembered = 4096

// sound holds the digests of schemas that compiled, since a tool's schema comes with each of its calls.
var sound = struct {
	sync.Mutex
	digests map[[sha256.Size]byte]bool
}{digests: map[[sha256.Size]byte]bool{}}

// Check returns the error that Compile would.
func Check(raw json.RawMessage) error {
	digest := sha256.Sum256(raw)
	sound.Lock()
	known := sound.digests[digest]
	sound.Unlock()
	if known {
		return nil
	}
	if _, err := Compile(raw); err != nil {
		return err
	}
	sound.Lock()
	defer sound.Unlock()
	if len(sound.digests) >= maxRemembered {
		clear(sound.digests)
	}
	sound.digests[digest] = true
	return nil
}
