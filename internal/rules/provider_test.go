package rules

import (
	"slices"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func unanswered(cause fleet.Cause, reason string) fleet.Verdict {
	return fleet.Verdict{Outcome: fleet.Failed, Cause: cause, Reason: reason, Detail: atStart}
}

func unavailable(cause fleet.Cause) fleet.Verdict {
	return fleet.Verdict{Outcome: fleet.Unavailable, Cause: cause, Reason: string(cause)}
}

// converse gives a task one run in a conversation, and returns that run.
func (w *world) converse(id fleet.TaskID, v fleet.Verdict) fleet.Run {
	w.t.Helper()
	w.pass(time.Hour)
	w.start(id)
	j := w.journal(id)
	j.run.Session = "in " + j.run.ID.String()
	if j.run.Resumed {
		j.run.Session = w.tasks[id].Conversation.ID
	}
	j.edited = true
	w.commit(j.Change())
	w.finish(id, v)
	return j.run
}

func TestWhichRunsResumeTheirConversation(t *testing.T) {
	answered, silent := verdict(fleet.Failed), unanswered(fleet.BadRequest, "400")
	crash := unanswered("", "it crashed")
	hang := fleet.Verdict{Outcome: fleet.Hung, Reason: "it hung", Detail: atStart}
	for name, c := range map[string]struct {
		runs    []fleet.Verdict
		resumes bool // the run after them
		strikes int
	}{
		"it fails again with no answer":  {[]fleet.Verdict{answered, silent}, false, 1},
		"likewise, across an outage":     {[]fleet.Verdict{answered, verdict(fleet.Unavailable), crash}, false, 1},
		"it hangs again with no answer":  {[]fleet.Verdict{answered, hang}, false, 2},
		"it fails again after an answer": {[]fleet.Verdict{answered, answered}, true, 2},
		"its agent fails only once":      {[]fleet.Verdict{verdict(fleet.CheckFailed), crash}, true, 2},
		"the provider refuses":           {[]fleet.Verdict{answered, verdict(fleet.Auth)}, true, 1},
		"it never had an answer":         {[]fleet.Verdict{crash, crash}, false, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := queued(t, 1)
			for _, v := range c.runs {
				w.converse(1, v)
			}
			expect.Equal(t, "strikes", w.tasks[1].Strikes, c.strikes)
			expect.Equal(t, "resumed", w.converse(1, verdict(fleet.Success)).Resumed, c.resumes)
		})
	}
}

func TestARetryGetsPastARefusedHistory(t *testing.T) {
	s := spec()
	s.Limits.Attempts = 1
	w := newWorld(t).add(s)
	w.converse(1, fleet.Verdict{Outcome: fleet.Failed, Cause: fleet.BadRequest, Reason: "FIRST"})
	w.expect("blocked")
	w.retry(1)
	w.converse(1, unanswered(fleet.BadRequest, "SECOND"))
	w.expect("ready")
	expect.Mentions(t, "what the new conversation is told", w.tasks[1].Setback, "FIRST")
	expect.Equal(t, "resumed", w.converse(1, verdict(fleet.Success)).Resumed, false)
}

func TestWhatNoRetryCanChangeBlocksOnlyItsTask(t *testing.T) {
	tooLong := unanswered(fleet.BadRequest, "too long")
	tooLong.Flaw = fleet.Spoiled
	for remedy, v := range map[string]fleet.Verdict{
		"retry 1 --model": unanswered(fleet.NoModel, "404"),
		"another model":   unanswered(fleet.BadRequest, "there is no opsu here"),
		"a shorter one":   tooLong,
	} {
		t.Run(remedy, func(t *testing.T) {
			mistyped := spec()
			mistyped.Agent.Model = "acme/opsu"
			w := newWorld(t).add(append(slices.Repeat([]fleet.Spec{mistyped}, 5), spec())...)
			for id := range fleet.TaskID(5) {
				w.converse(id+1, v)
				expect.Equal(t, "state", w.tasks[id+1].State, fleet.TaskBlocked)
				expect.Equal(t, "strikes", w.tasks[id+1].Strikes, 0)
			}
			expect.Mentions(t, "the remedy", w.openGates(1)[0].Remedy, remedy)
			expect.Equal(t, "admitted", w.admit(), ids{6})
		})
	}
}

func TestAnUnknownModelCostsNoConversation(t *testing.T) {
	w := queued(t, 1)
	w.converse(1, verdict(fleet.Failed))
	w.converse(1, unanswered(fleet.NoModel, "404"))
	w.retry(1)
	expect.Equal(t, "resumed", w.converse(1, verdict(fleet.Success)).Resumed, true)
}

func TestAnAccountThatRejectsEveryRequestKeepsItsQueue(t *testing.T) {
	w := queued(t, 4)
	for id := range fleet.TaskID(3) {
		w.converse(id+1, unanswered(fleet.BadRequest, "new words"))
		expect.Equal(t, "strikes", w.tasks[id+1].Strikes, 0)
	}
	w.expect("ready ready ready ready")
	expect.Equal(t, "the fourth is held", w.capacity().Hold(w.tasks[4]) != "", true)
}

func TestATaskThatIsRefusedWhileOthersSucceed(t *testing.T) {
	for name, c := range map[string]struct {
		refusal fleet.Verdict
		state   fleet.TaskState
		strikes int
		resumes bool
	}{
		"no capacity":      {unavailable(fleet.Overloaded), fleet.TaskReady, 0, true},
		"no network":       {unavailable(fleet.Offline), fleet.TaskBlocked, 0, false},
		"a bad key":        {verdict(fleet.Auth), fleet.TaskBlocked, 0, false},
		"a server's error": {verdict(fleet.Unavailable), fleet.TaskBlocked, 3, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := queued(t, 4)
			w.converse(1, c.refusal)
			for other := range fleet.TaskID(3) {
				w.converse(other+2, verdict(fleet.Success))
				w.converse(1, c.refusal)
			}
			expect.Equal(t, "state", w.tasks[1].State, c.state)
			expect.Equal(t, "strikes", w.tasks[1].Strikes, c.strikes)
			expect.Equal(t, "it keeps its conversation", w.tasks[1].Conversation.ID != "", c.resumes)
		})
	}
}

func TestAFallbackKeepsTheModelWhereItCan(t *testing.T) {
	fallenBack := func(t *testing.T, adapter, model string) *world {
		s := spec()
		s.Agent.Model = "opus"
		s.Fallbacks = fleet.Fallbacks{{Name: "second", Account: "second", Adapter: adapter, Model: model}}
		w := newWorld(t).add(s)
		expect.Equal(t, "the first run's model", w.converse(1, quota(noon.AddDate(0, 0, 7))).Model, "opus")
		w.commit(w.capacity().FallBack(w.moment, []fleet.Task{w.tasks[1]}), nil)
		return w
	}
	success := verdict(fleet.Success)
	expect.Equal(t, "another login", fallenBack(t, "claude", "").converse(1, success).Model, "opus")
	expect.Equal(t, "a model of its own", fallenBack(t, "claude", "sonnet").converse(1, success).Model, "sonnet")
	expect.Equal(t, "another CLI", fallenBack(t, "codex", "").converse(1, success).Model, "")

	w := fallenBack(t, "claude", "")
	w.converse(1, unanswered(fleet.NoModel, "404"))
	expect.Equal(t, "a login that lacks the model", w.converse(1, success).Model, "")
	expect.Equal(t, "strikes", w.tasks[1].Strikes, 0)
}

func TestAReportMayBeTheModelsLastWord(t *testing.T) {
	silent := fleet.Verdict{Outcome: fleet.Failed, Cause: fleet.NoReply, Flaw: fleet.Spoiled}
	for name, c := range map[string]struct {
		run  fleet.Run
		want fleet.Outcome
	}{
		"no report":     {fleet.Run{}, fleet.Failed},
		"still running": {fleet.Run{Status: fleet.Status{Keyword: fleet.StatusRunning}}, fleet.Failed},
		"done":          {fleet.Run{Status: fleet.Status{Keyword: fleet.StatusDone}}, fleet.Success},
		"a review":      {fleet.Run{Reviews: true, Review: &fleet.Review{Passed: true}}, fleet.Success},
		"a question":    {fleet.Run{Asked: "Which?"}, fleet.Blocked},
	} {
		v := unlessAsked(c.run, overruleByReports(c.run, silent))
		expect.Equal(t, name, v.Outcome, c.want)
		expect.Equal(t, name+" costs the conversation", v.Flaw != "", c.want == fleet.Failed)
	}
}
