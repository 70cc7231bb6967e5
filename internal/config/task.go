package config

import (
	"github.com/midwatch/midwatch/internal/fleet"
)

// Task is the section [task]: the defaults for tasks.
type Task struct {
	Agent, Model                   string
	Check, Setup, Copy             []string
	Env, Services, Ready, Teardown []string
	Protect, Waive, Allow          []string
	Sandbox                        fleet.Sandbox
	Presentation                   fleet.Presentation
	Following                      fleet.Following
	fleet.Limits
}

// KeyAutoMerge is the key of [task] that has a pull request merged.
const KeyAutoMerge = "auto_merge"

// FollowingKeys lists the keys of [task] that matter only to a task with a pull request.
func FollowingKeys() []string {
	return []string{"follow", KeyAutoMerge, "follow_rounds", "follow_quiet", "follow_timeout", "review_bot"}
}

// Settings lists the keys of [task].
func (t *Task) Settings() []Setting {
	return []Setting{
		{"agent", "the `NAME` of the agent, such as claude or codex (default: the first agent CLI on PATH)", word{&t.Agent}},
		{"model", "the `MODEL` that the agent uses (default: the agent's own choice)", word{&t.Model}},
		{"check", "a shell `COMMAND` that must pass before the task is done", list{&t.Check}},
		{"setup", "a shell `COMMAND` to run once in the new workspace, before the agent starts", list{&t.Setup}},
		{"copy", "copy the git-ignored files that match `GLOB` into the workspace; they are never committed", list{&t.Copy}},
		{fleet.KeyEnv, "set `NAME=VALUE` for the task's commands; VALUE may use variables such as $MIDWATCH_PORT", variables{list{&t.Env}}},
		{fleet.KeyServices, "a shell `COMMAND` to keep running in the background, from setup until the last check", list{&t.Services}},
		{fleet.KeyReady, "a shell `COMMAND` that passes once a service is ready; one for each of --services, in order", list{&t.Ready}},
		{"ready_timeout", "how long a service may take to get ready", duration{&t.ReadyTimeout}},
		{fleet.KeyTeardown, "a shell `COMMAND` that undoes the setup at the end of each run, even a failed one", list{&t.Teardown}},
		{fleet.KeyProtect, "flag a change to paths that match `GLOB` as a concern, which you must accept", globs{list{&t.Protect}}},
		{fleet.KeyWaive, "do not raise this `KIND` of concern about the work, such as deleted_tests", concernKinds{list{&t.Waive}}},
		{fleet.KeyAllow, "let files that match `GLOB` be committed even if they look unfit for git, as a key does", globs{list{&t.Allow}}},
		{fleet.KeyDraft, "open the pull request as a draft", boolean{&t.Presentation.Draft}},
		{fleet.KeyLabel, "give the pull request this `LABEL`, which must exist in the repository", list{&t.Presentation.Labels}},
		{fleet.KeyReviewer, "ask this `USER`, or ORG/TEAM, to review the pull request", list{&t.Presentation.Reviewers}},
		{fleet.SandboxOn, "confine the task to its own files; for a command after --, only if you give this flag", boolean{&t.Sandbox.On}},
		{fleet.SandboxWrite, "let the task also write to the file or folder `PATH`", paths{list{&t.Sandbox.Write}}},
		{fleet.SandboxRead, "let the task read `PATH`: a file, folder or socket that the sandbox would hide", paths{list{&t.Sandbox.Read}}},
		{fleet.SandboxHide, "also hide the file or folder `PATH` from the task", paths{list{&t.Sandbox.Hide}}},
		{"attempts", "after `N` failed runs, block the task and ask you", count{&t.Attempts}},
		{"backoff", "how long to wait before the first retry; the wait doubles each time, up to 5m", duration{&t.Backoff}},
		{"idle", "stop a run as hung after this long with no new output and no sign of work, such as CPU use", duration{&t.Idle}},
		{"busy", "stop a run as hung after this long with no new output, even if it seems to be working", duration{&t.Busy}},
		{"timeout", "how long the setup and the agent may take in one run; the checks get the same time again", duration{&t.Timeout}},
		{"grace", "how long a run's processes get to stop before they are killed", duration{&t.Grace}},
		{"max_output", "how much output one command of a run, such as the agent or a check, may print", size{&t.MaxOutput}},
		{"max_memory", "how much memory a run's processes may use together", size{&t.MaxMemory}},
		{"max_cpu", "how many cores a run may use; needs the setting host.cgroup", number{&t.MaxCPU}},
		{"max_turns", "let the model take at most `N` turns in one run", count{&t.MaxTurns}},
		{"max_tokens", "let the task use at most `N` tokens, over all its runs", count{&t.Budget.Tokens}},
		{"max_cost_usd", "let the task cost at most this many `DOLLARS`, over all its runs", number{&t.Budget.CostUSD}},
		{"follow", "send the pull request's failed CI, comments and conflicts back to the agent", boolean{&t.Following.On}},
		{KeyAutoMerge, "merge the pull request once its CI has passed and it is approved", boolean{&t.Following.AutoMerge}},
		{"follow_rounds", "give the agent `N` tries to fix CI, N for comments, and N for conflicts", count{&t.Following.Rounds}},
		{"follow_quiet", "send comments to the agent together, once none has come for this long", duration{&t.Following.Quiet}},
		{"follow_timeout", "how long to keep following the pull request", duration{&t.Following.Timeout}},
		{"review_bot", "also send the agent the pull request comments of the bot with this `LOGIN`", list{&t.Following.Bots}},
	}
}
