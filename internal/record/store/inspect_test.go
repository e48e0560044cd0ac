package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestInspectWarnsOfSettingsThatLoseData(t *testing.T) {
	safe := must(open(t, testenv.RealRedis(t, "--appendonly", "yes")).Inspect(t.Context()))
	unsafe := must(open(t, testenv.RealRedis(t, "--maxmemory-policy", "allkeys-lru")).Inspect(t.Context()))
	if len(safe) != 0 || len(unsafe) != 2 || !strings.Contains(unsafe[0], "appendonly yes") || !strings.Contains(unsafe[1], "noeviction") {
		t.Errorf("safe: %q, unsafe: %q", safe, unsafe)
	}
	replicated := map[string]string{
		"redis_version": "7.0.0", "aof_enabled": "1", "maxmemory_policy": "noeviction", "role": "master", "connected_slaves": "1",
	}
	if warnings := must(checkSettings(replicated, "")); len(warnings) != 1 || !strings.Contains(warnings[0], "min-replicas-to-write 1") {
		t.Errorf("with a replica that writes do not need: %q", warnings)
	}
	replicated["min_slaves_good_slaves"], replicated["connected_slaves"] = "2", "2"
	alone := must(checkSettings(replicated, ""))
	replicated["cluster_enabled"] = "1"
	if clustered := must(checkSettings(replicated, "")); len(alone) != 0 || len(clustered) != 1 || !strings.Contains(clustered[0], "give each master one") {
		t.Errorf("with two replicas: %q, and in a Cluster: %q", alone, clustered)
	}
	for _, version := range []string{"", "6.2.14"} {
		if _, err := checkSettings(map[string]string{"redis_version": version}, ""); err == nil {
			t.Errorf("version %q was accepted", version)
		}
	}
}

func TestAnUnfitServerIsNotCalledUnavailable(t *testing.T) {
	s := open(t, testenv.RealRedis(t, "--rename-command", "INFO", ""))
	if _, err := s.Inspect(t.Context()); err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "does not report a version") {
		t.Errorf("got %v", err)
	}
}

func TestWhatINFOLeavesOutIsUnknownAndNotOff(t *testing.T) {
	warnings := must(checkSettings(map[string]string{"redis_version": "7.0.0"}, ""))
	if text := strings.Join(warnings, "\n"); len(warnings) != 3 || strings.Count(text, "it is unknown") != 3 {
		t.Errorf("got %s", text)
	}
}

func TestInspectNamesTheCommandsThatRedisWithholds(t *testing.T) {
	s := open(t, testenv.RealRedis(t, "--appendonly", "yes", "--rename-command", "WAIT", "", "--rename-command", "PUBSUB", ""))
	warnings := must(s.Inspect(t.Context()))
	if len(warnings) != 2 || !strings.Contains(warnings[0], "refuses WAIT, so every commit fails") || !strings.Contains(warnings[1], "refuses PUBSUB") {
		t.Errorf("got %q", warnings)
	}
	must(redisOf(s).Do(t.Context(), "ACL", "SETUSER", "default", "-info").Result())
	if warnings = s.withheld(t.Context(), ""); !strings.Contains(warnings[0], "hides INFO replication from scripts") {
		t.Errorf("without INFO: %q", warnings)
	}
}
