package subject

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
)

// Profile runs work. If profiles are wanted, it writes the first replica's as NAME.cpu and NAME.heap.
func (g *Gatepost) Profile(ctx context.Context, name string, work func() error) error {
	if g.setup.Profiles == "" || g.released { // the release is built without the profiler
		return work()
	}
	profiler := "http://" + g.Replicas[0].profiler
	save := func(route, extension string) error {
		profile, _, err := send(ctx, http.MethodGet, profiler+route, nil)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(g.setup.Profiles, name+extension), profile, 0o600)
	}
	if err := os.MkdirAll(g.setup.Profiles, 0o750); err != nil {
		return err
	}
	if _, _, err := send(ctx, http.MethodGet, profiler+"/cpu/start", nil); err != nil {
		return err
	}
	return errors.Join(work(), save("/cpu/stop", ".cpu"), save("/debug/pprof/heap?gc=1", ".heap"))
}
