package rules

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

const day = 24 * time.Hour

func hours(used float64, left time.Duration) fleet.Window {
	return fleet.Window{Name: fleet.FiveHours, UsedPercent: used, ResetsAt: noon.Add(left), SeenAt: noon}
}

func week(used float64, left time.Duration) fleet.Window {
	return fleet.Window{Name: fleet.SevenDays, UsedPercent: used, ResetsAt: noon.Add(left), SeenAt: noon}
}

func using(windows ...fleet.Window) fleet.Account { return fleet.Account{Windows: windows} }

func pausedFor(left time.Duration, v fleet.Verdict) fleet.Account {
	wait := fleet.Wait{Since: noon, Until: noon.Add(left)}
	return fleet.Account{Pause: &fleet.Pause{Outcome: v.Outcome, Cause: v.Cause, Reason: "refused", Wait: wait}}
}

func onAccounts(names ...string) fleet.Spec {
	s := spec()
	s.Agent.Account, s.Agent.Accounts = names[0], names
	return s
}

// hearWindows has a live run report some figures.
func (w *world) hearWindows(id fleet.TaskID, windows ...fleet.Window) {
	heard := spent(100)
	for _, window := range windows {
		heard.Add(fleet.Item{Kind: fleet.ItemWindow, Window: &window})
	}
	j, d := w.journal(id), w.dossier(id)
	j.recordTranscript(heard)
	j.TellAccounts(d.Account, d.Agent)
	w.commit(j.Change())
}

func TestAnAccountKeepsTheLatestFigure(t *testing.T) {
	w := queued(t, 3)
	used := func() float64 { return w.accounts["claude"].Windows.Get(fleet.FiveHours).UsedPercent }
	w.start(1)
	w.start(2)
	w.hearWindows(1, hours(50, time.Hour))
	w.hearWindows(2, hours(40, time.Hour))
	expect.Equal(t, "after a late report", used(), 50)
	w.hearWindows(2, hours(1, 6*time.Hour))
	w.hearWindows(1, hours(99, time.Hour))
	expect.Equal(t, "after a reset", used(), 1)
	w.hearWindows(2, hours(30, 6*time.Hour))

	w.pass(time.Minute)
	w.start(3)
	w.hearWindows(3, hours(2, 6*time.Hour))
	w.finish(2, verdict(fleet.Success))
	expect.Equal(t, "after a reset that came early", used(), 2)
	expect.Equal(t, "the agent's windows", w.accounts[fleet.AgentRecord("claude")].Windows, nil)
}

func TestStopAt(t *testing.T) {
	endless := fleet.Window{Name: "primary", UsedPercent: 99, SeenAt: noon}
	for name, c := range map[string]struct {
		account fleet.Account
		after   time.Duration
		want    string
	}{
		"nothing known":        {using(), 0, ""},
		"below":                {using(hours(69.9, time.Hour), week(10, day)), 0, ""},
		"at":                   {using(hours(70, time.Hour)), 0, "70% of its five_hour window, and its stop_at is 70%; it goes on in 1h"},
		"both":                 {using(hours(90, time.Hour), week(71, day)), 0, "71% of its seven_day window"},
		"reset":                {using(hours(90, time.Hour), week(10, day)), time.Hour, ""},
		"no reset, fresh":      {using(endless), time.Minute, "99% of its primary window"},
		"no reset, stale":      {using(endless), time.Hour, ""},
		"a reset a year ahead": {using(week(99, 365*day)), 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			capacity := Capacity{Now: noon.Add(c.after), Accounts: fleet.Accounts{"claude": c.account},
				StopAt: map[string]float64{"claude": 70}}
			reason, _ := Queue{Capacity: capacity}.Reason(fleet.Task{State: fleet.TaskReady, Spec: spec()})
			expect.Equal(t, "held", strings.Contains(reason, "stop_at"), c.want != "")
			expect.Equal(t, "full", len(capacity.Full().Records) == 1, c.want != "")
			expect.Mentions(t, "the reason", reason, cmp.Or(c.want, "waits for its turn"))
		})
	}
}

func TestOneRunMeasuresAnAccountBeforeTheRestStart(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*world)
		live int
	}{
		"it has not reported yet": {func(w *world) { w.pass(time.Minute) }, 1},
		"there is room":           {func(w *world) { w.hearWindows(1, week(30, 3*day)) }, 3},
		"the day has used it up":  {func(w *world) { w.hearWindows(1, week(80, 3*day)) }, 1},
		"it never reports":        {func(w *world) { w.pass(2 * time.Minute) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := queued(t, 3)
			w.stopAt = map[string]float64{"claude": 70}
			w.accounts["claude"] = fleet.Account{Name: "claude", Windows: fleet.Windows{week(20, 3*day)}}
			w.pass(day)
			expect.Equal(t, "started", w.admit(), ids{1})
			c.then(w)
			expect.Equal(t, "live", w.admitFor(1), c.live)
		})
	}
}

func TestResumingAStoppedAccountLetsOneRunMeasureIt(t *testing.T) {
	w := queued(t, 4)
	w.stopAt = map[string]float64{"claude": 70}
	w.start(1)
	w.hearWindows(1, week(80, day))
	w.finish(1, verdict(fleet.Success))
	expect.Equal(t, "started while stopped", w.admit(), nil)

	w.pass(time.Minute)
	w.commit(Remeasure(w.moment, w.accounts["claude"]))
	expect.Equal(t, "live", w.admitFor(5), 1)
	w.hearWindows(2, week(81, day))
	w.hearAnswer(2)
	expect.Equal(t, "live once it has found no room", w.admitFor(5), 1)
}

func TestANewConversationGoesToTheAccountWithTheMostRoom(t *testing.T) {
	for name, c := range map[string]struct {
		a, b   fleet.Account
		stopAt map[string]float64
		want   string
	}{
		"nothing known":         {using(), using(), nil, "a b a"},
		"by the fullest window": {using(hours(5, time.Hour), week(60, day)), using(hours(50, time.Hour), week(10, day)), nil, "b b b"},
		"up to stop_at":         {using(week(20, day)), using(week(50, day)), map[string]float64{"a": 30}, "b b b"},
		"one has reset":         {using(hours(50, time.Hour)), using(hours(99, -time.Second)), nil, "b b b"},
		"one is paid by use":    {fleet.Account{Unmetered: true}, using(week(95, day)), nil, "b b b"},
		"one is paused":         {pausedFor(time.Minute, verdict(fleet.Unavailable)), using(week(95, day)), nil, "b b b"},
		"one is held":           {fleet.Account{Hold: &fleet.Hold{By: "ada"}}, fleet.Account{Unmetered: true}, nil, "b b b"},
		"one is to be probed":   {pausedFor(0, quota(noon)), using(week(50, day)), nil, "a b b"},
		"neither has room":      {using(week(40, day)), using(week(40, day)), map[string]float64{"a": 30, "b": 30}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			capacity := Capacity{Now: noon, Accounts: fleet.Accounts{"a": c.a, "b": c.b}, StopAt: c.stopAt}
			task := fleet.Task{Spec: onAccounts("a", "b")}
			var chosen []string
			for _, picked := range capacity.Pick([]fleet.Task{task, task, task}) {
				chosen = append(chosen, picked.Spec.Agent.Account)
			}
			expect.Equal(t, "accounts", strings.Join(chosen, " "), c.want)
		})
	}
}

func TestAReviewerChoosesAmongItsOwnAccounts(t *testing.T) {
	task := fleet.Task{Spec: spec(), Conversation: fleet.Conversation{ID: "chat"}, Candidate: fleet.Candidate{Since: noon}}
	task.Spec.Landing.Reviewer = new(onAccounts("a", "b").Agent)
	picked := Capacity{Now: noon, Accounts: fleet.Accounts{"a": using(week(50, day))}}.Pick([]fleet.Task{task})[0]
	expect.Equal(t, "the reviewer's account", picked.NextAgent().Account, "b")
	expect.Equal(t, "the task's own", picked.Spec.Agent.Account, "claude")
}

func TestWhenAConversationLeavesItsAccount(t *testing.T) {
	limit, free := quota(noon), using()
	for name, c := range map[string]struct {
		own, other fleet.Account
		want       string // the account of its next run, or nothing if it waits
	}{
		"the other has more room": {using(week(60, day)), free, "a"},
		"a short limit":           {pausedFor(20*time.Minute, limit), free, ""},
		"a blip":                  {pausedFor(time.Minute, verdict(fleet.Unavailable)), free, ""},
		"a long limit":            {pausedFor(3*day, limit), free, "b"},
		"a bad login":             {pausedFor(time.Minute, verdict(fleet.Auth)), free, "b"},
		"stopped for minutes":     {using(hours(80, 20*time.Minute)), free, ""},
		"stopped for days":        {using(week(80, 3*day)), free, "b"},
		"held by a person":        {fleet.Account{Hold: &fleet.Hold{By: "ada"}}, free, "b"},
		"both are out":            {using(week(80, 3*day)), pausedFor(day, limit), "codex"},
	} {
		t.Run(name, func(t *testing.T) {
			s := onAccounts("a", "b")
			s.Fallbacks = fleet.Fallbacks{profile("codex")}
			w := newWorld(t).add(s)
			w.run(1, fleet.Success)
			w.retry(1)
			w.accounts["a"], w.accounts["b"], w.stopAt = c.own, c.other, map[string]float64{"a": 70}
			w.commit(w.capacity().FallBack(w.moment, []fleet.Task{w.tasks[1]}), nil)

			var got string
			for _, picked := range w.capacity().Pick([]fleet.Task{w.tasks[1]}) {
				got = picked.Spec.Agent.Account
			}
			expect.Equal(t, "account", got, c.want)
			stays := c.want == "a" || c.want == ""
			expect.Equal(t, "keeps its conversation", w.tasks[1].Conversation.ID != "", stays)
			told := strings.Contains(prompt.ForAgent(w.tasks[1], fleet.Run{}, "fix it", ""), "taking over")
			expect.Equal(t, "is told of a handover", told, !stays)
		})
	}
}

func TestARefusedStartTiesATaskToNoAccount(t *testing.T) {
	w := newWorld(t).add(onAccounts("a", "b"))
	w.admit()
	w.finish(1, verdict(fleet.Auth))
	expect.Equal(t, "needs a person", Queue{Capacity: w.capacity()}.NeedsPerson(w.tasks[1]), false)
	w.admit()
	expect.Equal(t, "the second run's account", w.dossier(1).Run.Account, "b")
	w.finish(1, verdict(fleet.Auth))
	expect.Equal(t, "needs a person then", Queue{Capacity: w.capacity()}.NeedsPerson(w.tasks[1]), true)
}

func TestFallbacksAreTriedInOrder(t *testing.T) {
	s := spec()
	s.Fallbacks = fleet.Fallbacks{profile("codex"), profile("gemini")}
	w := newWorld(t).add(s)
	for _, want := range []string{"codex", "gemini", "claude"} {
		w.start(1)
		w.finish(1, quota(w.moment.Now.Add(time.Hour)))
		w.commit(w.capacity().FallBack(w.moment, []fleet.Task{w.tasks[1]}), nil)
		expect.Equal(t, "agent", w.tasks[1].Spec.Agent.Name, want)
		w.pass(40 * time.Minute)
	}
}

func TestOneAlertForAWeekThatIsNearlyUsed(t *testing.T) {
	w := newWorld(t)
	open := func(windows ...fleet.Window) int {
		w.accounts["claude"] = using(windows...)
		var alerts []fleet.Alert
		for _, a := range w.alerts {
			alerts = append(alerts, a)
		}
		w.commit(w.capacity().MatchQuotaAlerts(w.moment, alerts), nil)
		return len(w.alerts)
	}
	expect.Equal(t, "below", open(hours(99, time.Hour), week(89, day)), 0)
	expect.Equal(t, "past", open(week(91, day)), 1)
	expect.Equal(t, "further", open(week(97, day)), 1)
	expect.Equal(t, "raised", w.raised, 1)
	w.pass(day)
	expect.Equal(t, "after the reset", open(week(97, day)), 0)
	w.stopAt = map[string]float64{"claude": 100}
	expect.Equal(t, "with stop_at", open(week(97, 2*day)), 0)
}
