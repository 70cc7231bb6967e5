package config

import (
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Host is the section [host].
type Host struct {
	fleet.HostLimits
	Name          string
	Labels        []string
	Hours         clock.Hours
	Autostart     bool
	GitTimeout    time.Duration
	GateTimeout   time.Duration
	Workspaces    string // state.LoadConfig fills in the default
	Cgroup        string
	KeepAwake     bool
	KeepOutput    time.Duration
	MaxKeptOutput units.Size
}

func (h *Host) settings() []Setting {
	return []Setting{
		{"name", "what the host is called when it first joins a shared store (default: its host name)", word{&h.Name}},
		{"labels", "what --on can ask for, beside its name", list{&h.Labels}},
		{"hours", "when work may start, such as 22:00-07:00 (default: always)", hours{&h.Hours}},
		{"max_runs", "how many runs may be live at once; with 0, memory decides", count{&h.MaxRuns}},
		{"min_free_memory", "below this, new runs wait for running ones", size{&h.MinFreeMemory}},
		{"critical_free_memory", "below this, nothing starts", size{&h.CriticalFreeMemory}},
		{"min_free_disk", "below this much room for the state folder or for workspaces, nothing starts", size{&h.MinFreeDisk}},
		{"workspaces", "the folder in which tasks' workspaces are made", word{&h.Workspaces}},
		{"max_children", "how many tasks one task's runs may add", count{&h.MaxChildren}},
		{"max_depth", "how many levels of such tasks there may be", count{&h.MaxDepth}},
		{"autostart", "whether commands start the daemon when it is absent", boolean{&h.Autostart}},
		{"git_timeout", "how long one of midwatch's own git commands may take", duration{&h.GitTimeout}},
		{"gate_timeout", "how long a question waits before its recommendation is taken; with 0, for ever", duration{&h.GateTimeout}},
		{"max_daily_tokens", "how many tokens the fleet may use in 24 hours", count{&h.Daily.Tokens}},
		{"max_daily_cost_usd", "how many dollars the fleet may cost in 24 hours", number{&h.Daily.CostUSD}},
		{"cgroup", "a delegated cgroup v2 folder, below which runs are limited", word{&h.Cgroup}},
		{"keep_awake", "whether the host is kept from idle sleep while runs live", boolean{&h.KeepAwake}},
		{"keep_output", "how long the output of finished tasks is kept", duration{&h.KeepOutput}},
		{"max_kept_output", "how much of that output is kept", size{&h.MaxKeptOutput}},
	}
}

func (c *Config) resolveHost(env proc.Env) (err error) {
	c.Host.Workspaces, err = c.absolute("host.workspaces", c.Host.Workspaces, env)
	return err
}

func watchdogSettings(t *fleet.Thresholds) []Setting {
	return []Setting{
		{"lease", "how long an outside worker's lease lasts after a heartbeat", duration{&t.Lease}},
		{"review_timeout", "how long a review may stand with nothing at work on it", duration{&t.Review}},
		{"candidate_timeout", "how long a candidate may hold its slot with nothing at work on it", duration{&t.Candidate}},
		{"gate_warn_after", "how long a gate may be open before an alert", duration{&t.Gate}},
		{"escalate_repeats", "how many failures with one fingerprint escalate a task", count{&t.Repeats}},
		{"escalate_interventions", "how many interventions escalate a task", count{&t.Interventions}},
		{"max_wall_clock", "how long a task may take from its first claim before an alert", duration{&t.MaxAge}},
		{"max_handoffs", "how many claims a task may have before an alert", count{&t.MaxHandoffs}},
		{"max_interventions", "how many interventions a task may need before an alert", count{&t.MaxInterventions}},
		{"max_attempts", "how many of a task's attempts may fail before an alert", count{&t.MaxAttempts}},
	}
}
