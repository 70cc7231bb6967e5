package service

import (
	"context"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/opsdir"
	"github.com/midwatch/midwatch/internal/state"
)

// Validation is what was found in an ops folder.
type Validation struct {
	Dir      string         `json:"dir"`
	OK       bool           `json:"ok"` // nothing is wrong, or all was repaired
	Checked  int            `json:"checked"`
	Findings []opsdir.Fault `json:"findings"`
}

// ValidateOps checks an ops folder, by default the one that the settings name, and with
// fix repairs what it safely can. With no state it goes by the files alone.
func ValidateOps(ctx context.Context, env proc.Env, dir string, fix bool) (Validation, error) {
	settings, err := state.LoadConfig(env, "")
	switch {
	case err != nil:
	case dir != "":
		dir, err = filepath.Abs(dir)
	case settings.Ops.Dir == "":
		err = fleet.Invalid.Errorf("no ops folder is set").Try("name one, or set dir in [ops], or OPS_REPO_ROOT")
	default:
		dir = settings.Ops.Dir
	}
	if err != nil {
		return Validation{}, err
	}
	audit := opsdir.Audit{
		Fix: fix, Now: time.Now(), Lease: settings.Watchdog.Lease,
		Known: func(string) ([]fleet.Standing, error) { return nil, nil },
	}
	s, err := state.Open(ctx, env)
	if fleet.NotFound.Of(err) {
		return validate(dir, audit)
	}
	if err != nil {
		return Validation{}, err
	}
	defer s.Close()

	var stale error
	if dir == settings.Ops.Dir {
		stale = Mirror(ctx, s.Store, s.Home, dir)
	}
	lock, err := lockOps(ctx, s.Home, dir)
	if err != nil {
		return Validation{}, err
	}
	defer lock.Release()
	audit.Known = func(name string) ([]fleet.Standing, error) { return standings(ctx, s.Store.Reader, name) }
	v, err := validate(dir, audit)
	if stale != nil {
		problem := "it cannot be brought up to date: " + stale.Error()
		v.Findings = append(v.Findings, opsdir.Fault{File: ".", Kind: opsdir.Stale, Problem: problem})
		v.OK = false
	}
	return v, err
}

func validate(dir string, audit opsdir.Audit) (Validation, error) {
	folder, err := opsdir.Open(dir)
	if err != nil {
		return Validation{}, err
	}
	defer folder.Close()
	checked, faults, err := folder.Validate(audit)
	v := Validation{Dir: dir, OK: true, Checked: checked, Findings: append([]opsdir.Fault{}, faults...)}
	for _, fault := range faults {
		v.OK = v.OK && fault.Fixed
	}
	return v, err
}
