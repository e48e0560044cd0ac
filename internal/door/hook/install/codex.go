package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/version"
)

// Codex skips a hook until its hash is recorded as trusted. Only Codex knows that
// hash, so its app server is asked for it, and records it as /hooks would.

// codexTime bounds a conversation with the app server.
const codexTime = time.Minute

// codexHook is a hook as Codex lists it. Its key is its place in its file.
type codexHook struct {
	Key, Command, SourcePath, CurrentHash, TrustStatus string
	Enabled                                            bool
}

func (h codexHook) trusted() bool { return h.TrustStatus == "trusted" }

// saveAndTrust saves the settings and trusts Gatepost's hooks. The user's own keep their standing, though their places may change.
func (s *Setup) saveAndTrust(ctx context.Context, f *file) (changed bool, err error) {
	before, _ := s.codexHooks(ctx) // without Codex there is no standing to keep
	if changed, err = f.save(); err != nil {
		return false, err
	}
	after, err := s.codexHooks(ctx)
	if err != nil {
		return changed, nil //nolint:nilerr // checkTrust tells the user
	}
	states := map[string]any{}
	for _, h := range after {
		was := slices.IndexFunc(before, func(old codexHook) bool { return old.CurrentHash == h.CurrentHash && old.trusted() })
		enabled := agentOf(h.Command) != "" || was >= 0 && before[was].Enabled
		if (agentOf(h.Command) != "" || was >= 0) && (!h.trusted() || h.Enabled != enabled) {
			states[h.Key] = map[string]any{"trusted_hash": h.CurrentHash, "enabled": enabled}
		}
	}
	if len(states) == 0 {
		return changed, nil
	}
	edit := map[string]any{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": states}
	if err := s.askCodex(ctx, "config/batchWrite", map[string]any{"edits": []any{edit}}, new(any)); err != nil {
		return changed, fmt.Errorf("%s is written, but Codex did not record its hooks as trusted (%w); %s", s.path, err, trustByHand)
	}
	return true, nil
}

const trustByHand = "start Codex, and trust them under /hooks"

func (s *Setup) checkTrust(ctx context.Context, found *problems) {
	hooks, err := s.codexHooks(ctx)
	hooks = slices.DeleteFunc(hooks, func(h codexHook) bool { return agentOf(h.Command) == "" })
	switch {
	case err != nil:
		found.warn("Codex skips hooks that you have not trusted, and could not be asked about Gatepost's (%v); %s", err, trustByHand)
	case len(hooks) == 0:
		found.fail("Codex does not load the hook in %s; see that its config.toml does not turn the feature hooks off", s.path)
	case slices.ContainsFunc(hooks, func(h codexHook) bool { return !h.trusted() || !h.Enabled }):
		found.fail("Codex skips the hook, which is not trusted or is turned off; run `gatepost hook install codex`")
	}
}

// codexHooks lists the hooks that Codex finds in the user's settings.
func (s *Setup) codexHooks(ctx context.Context) (hooks []codexHook, err error) {
	var list struct{ Data []struct{ Hooks []codexHook } }
	err = s.askCodex(ctx, "hooks/list", map[string]any{"cwds": []string{filepath.Dir(s.dir)}}, &list)
	settings, _ := os.Stat(s.path) // Codex may know the file by another path
	for _, place := range list.Data {
		for _, h := range place.Hooks {
			if source, err := os.Stat(h.SourcePath); err == nil && os.SameFile(source, settings) {
				hooks = append(hooks, h)
			}
		}
	}
	return hooks, err
}

// askCodex starts the app server for one request.
func (s *Setup) askCodex(ctx context.Context, method string, params, result any) error {
	ctx, cancel := context.WithTimeout(ctx, codexTime)
	defer cancel()
	server := exec.CommandContext(ctx, "codex", "app-server")
	server.WaitDelay = time.Second
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return err
	}
	defer func() {
		_ = in.Close() // at which it ends
		_, _ = io.Copy(io.Discard, out)
		_ = server.Wait()
	}()
	context.AfterFunc(ctx, func() { _ = out.Close() })

	requests, answers := json.NewEncoder(in), json.NewDecoder(out)
	ask := func(id int, method string, params, result any) error {
		err := requests.Encode(map[string]any{"id": id, "method": method, "params": params})
		for err == nil {
			var answer struct {
				ID     int
				Result json.RawMessage
				Error  *struct{ Message string }
			}
			switch err = answers.Decode(&answer); {
			case err != nil, answer.ID != id:
			case answer.Error != nil:
				return errors.New(answer.Error.Message)
			default:
				return json.Unmarshal(answer.Result, result)
			}
		}
		return fmt.Errorf("`codex app-server` did not answer: %w", err)
	}
	client := map[string]any{"clientInfo": map[string]string{"name": "gatepost", "version": version.String()}}
	if err := ask(1, "initialize", client, new(any)); err != nil {
		return err
	}
	return ask(2, method, params, result)
}
