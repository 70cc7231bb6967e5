package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
)

// scratch returns the environment of a user who has these settings, and no state yet.
func scratch(t *testing.T, settings string) proc.Env {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "config.toml")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return proc.Env{"HOME=" + dir, home.EnvHome + "=" + filepath.Join(dir, "state"), config.EnvFile + "=" + file}
}

func TestOnlyABadStoreSettingKeepsANewStateFromOpening(t *testing.T) {
	for settings, refusal := range map[string]string{
		"[store]\nurl = \"mysql://db\"":          "config.toml:2: store.url: it takes an address",
		"[store]\nlease = \"1ms\"":               "config.toml:2: store.lease: the least is 1s",
		"[store]\nulr = \"postgres://db\"":       "config.toml:2:",
		"[store.postgres]":                       `unknown key "postgres" in [store]`,
		"[store]\nstore.url = \"postgres://db\"": `unknown key "store" in [store]`,
		`"store.url" = "postgres://db"`:          "config.toml:1:",
		"[task]\nidle = \"store.example\"":       "",
	} {
		s, err := Create(t.Context(), scratch(t, settings))
		if err == nil {
			s.Close()
		}
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("with %q, Create returned %v, want %q", settings, err, refusal)
		}
	}
}

func TestARequestIsDecidedOnce(t *testing.T) {
	s, err := Create(t.Context(), scratch(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	decisions := 0
	count := func(store.Reader) (fleet.Change, int, error) {
		decisions++
		return fleet.Change{}, decisions, nil
	}
	for i, c := range []struct {
		key  request.Key
		want int
	}{
		{request.CancelKey("a", request.Only(1)), 1},
		{request.CancelKey("a", request.Only(1)), 1},
		{request.CancelKey("b", request.Only(1)), 2},
		{request.CancelKey("", request.Only(1)), 3},
		{request.CancelKey("", request.Only(1)), 4},
	} {
		if got, err := Once(t.Context(), s, c.key, count); got != c.want || err != nil {
			t.Errorf("request %d got the result %d (%v), want %d", i, got, err, c.want)
		}
	}
	if _, err := Once(t.Context(), s, request.CancelKey("a", request.Only(2)), count); !fleet.Conflict.Of(err) {
		t.Errorf("another request under a used id got %v, want a conflict", err)
	}
	if _, err := Once(t.Context(), s, request.CancelKey(strings.Repeat("a", 201), request.Only(1)), count); !fleet.Invalid.Of(err) {
		t.Errorf("an id that is too long got %v, want a refusal", err)
	}
}
