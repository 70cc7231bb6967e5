package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// An account's delays are multiples of the backoff of the task that was refused, so one setting
// sets the pace of all retries. The durations in the comments are for the default backoff.
const (
	slowProbe    = 6  // 1m: the first probe of a bad login, or of a limit with no stated end
	throttleStep = 12 // 2m
	slowestProbe = 30 * time.Minute

	// A person is told of an outage this long, and of a limit that outlasts a night.
	longOutage = 30 * time.Minute
	longLimit  = 12 * time.Hour

	// failuresToBlameAgent is how many tasks must fail alike before their agent is to blame.
	failuresToBlameAgent = 3
	// A task that is refused while others succeed loses its conversation, and then is blocked, after this many times.
	singledOutToRestart = 2
	singledOutToBlock   = 3
)

const whileOthersSucceed = " (while other tasks on its account succeed)"

// pace is the unit of an account's delays: the task's backoff, but never so short that probes spin.
func pace(t fleet.Task) time.Duration { return max(t.Spec.Limits.Backoff, 50*time.Millisecond) }

// handleRefusal pauses or paces the account of a run that the provider turned away, and queues its
// task again. It reports false if the fault is the task's own after all, and calls for a strike.
func handleRefusal(d *draft, account *fleet.Account, dossier fleet.Dossier, t *fleet.Task, v fleet.Verdict) bool {
	own := isOwnFault(*account, *t, v)
	t.Outages++
	t.Suspect = v.Outcome == fleet.Unavailable
	t.RefusedAt = d.Now // Each strike then needs a newer success, so a real outage gives one at most.
	if own {
		return handleSingledOut(d, *dossier.Run, t, v)
	}
	reason := noStrike(v)
	delay := backoff(pace(*t), t.Outages, d.Jitter)
	if v.Cause == fleet.Contention {
		if !account.Paced {
			logAccount(d, *account, "paced", "its CLIs collided on starting together, so from now on they start apart")
		}
		account.Paced = true
		d.queueAfter(t, delay, reason)
		return true
	}

	isNew := pauseAccount(d, account, *dossier.Run, pace(*t), v)
	if isNew && v.Outcome == fleet.RateLimited && v.Cause != fleet.Quota {
		account.Throttle = fleet.Throttle{
			Ramp: fleet.Ramp{Since: account.Pause.Wait.Until, Step: throttleStep * pace(*t)},
			Runs: max(dossier.Peers/2, 1),
		}
	}
	if v.Cause == fleet.Quota || v.Outcome == fleet.Auth {
		d.queueAgain(t, reason)
	} else { // The next probe is left to another task, in case this one is the trouble.
		d.queueAfter(t, min(account.Pause.Wait.Left(d.Now), maxBackoff)+delay, reason)
	}
	return true
}

func noStrike(v fleet.Verdict) string {
	return fmt.Sprintf("%s, which is no strike: %s", v.Outcome, v.Reason)
}

// handleSingledOut deals with a task that is refused while others succeed, and leaves its account alone. A task has its own
// key and its own way to the provider, and no work of its agent's can spoil those. For any other refusal it reports false.
func handleSingledOut(d *draft, run fleet.Run, t *fleet.Task, v fleet.Verdict) bool {
	t.SingledOut++
	if t.SingledOut >= singledOutToRestart && !run.ID.Lands() {
		t.Conversation = fleet.Conversation{}
	}
	if v.Outcome != fleet.Auth && v.Cause != fleet.Offline {
		return false
	}
	v.Reason += whileOthersSucceed
	v.Remedy = "a task keeps the environment that it was added in; retry it from a shell with the right key and address"
	switch {
	case t.SingledOut < singledOutToBlock:
		d.queueAfter(t, backoff(pace(*t), t.SingledOut, d.Jitter), noStrike(v))
	case t.Offered():
		d.block(t, fleet.GateLanding, v)
	default:
		d.block(t, fleet.GateFailure, v)
	}
	return true
}

// isOwnFault reports whether a task is refused again and again while others succeed.
func isOwnFault(account fleet.Account, t fleet.Task, v fleet.Verdict) bool {
	// A limit, or a lack of capacity, may be one model's.
	if v.Cause == fleet.Quota || v.Cause == fleet.Overloaded || account.Pause != nil || !account.LastSuccess.After(t.RefusedAt) {
		return false
	}
	// Throttling and collisions pick their victims by chance, so they need a longer streak.
	if v.Outcome == fleet.RateLimited || v.Cause == fleet.Contention {
		return t.Outages >= 4
	}
	return t.Outages >= 1
}

// pauseAccount stops an account or an agent until its next probe. It reports false for a run that started
// before the pause, since ten runs that fail together are one incident.
func pauseAccount(d *draft, account *fleet.Account, run fleet.Run, pace time.Duration, v fleet.Verdict) (isNew bool) {
	pause := fleet.Pause{Outcome: v.Outcome, Cause: v.Cause, Reason: v.Reason, Began: d.Now, Probes: account.Probation.Probes}
	old := account.Pause
	isNew = old == nil || isProbe(run, *old)
	if old != nil {
		pause.Began = old.Began
		pause.Probes = old.Probes
		if isNew {
			pause.Probes++
		}
	}
	delay := backoff(pace, pause.Probes+1, d.Jitter)
	if left := v.ResetsAt.Sub(d.Now); left > 0 && left < fleet.LongestLimit {
		delay = left + min(pace/2, 5*time.Second) // The provider's clock and ours differ a little.
	} else if v.Outcome == fleet.Auth || v.Cause == fleet.Quota {
		delay = min(slowProbe*delay, slowestProbe)
	}
	if !isNew { // A straggler changes the pause only if it knows of a reason to wait longer.
		sameRefusal := v.Outcome == old.Outcome && v.Cause == old.Cause && v.ResetsAt.IsZero()
		if sameRefusal || delay <= old.Wait.Left(d.Now) {
			return false
		}
	}
	pause.Wait = fleet.Wait{Since: d.Now, Until: d.Now.Add(delay)}
	account.Pause = &pause
	account.Ramp = fleet.Ramp{Step: pace}
	account.Probation = fleet.Probation{}
	logAccount(d, *account, "paused", fmt.Sprintf("for %s: %s", units.About(delay), v.Reason))
	alertOnPause(d, *account)
	return isNew
}

// isProbe reports whether a run started during a pause, and so tests whether its cause is over.
func isProbe(run fleet.Run, p fleet.Pause) bool { return !run.StartedAt.Before(p.Wait.Since) }

func alertOnPause(d *draft, account fleet.Account) {
	pause := *account.Pause
	alert := fleet.Alert{Key: pauseAlertKey(account, pause.Outcome), Priority: fleet.P1}
	lead := fmt.Sprintf("%s is paused: %s.", capitalize(DescribeRecord(account.Name)), strings.TrimSuffix(pause.Reason, "."))
	resume := fmt.Sprintf("`midwatch resume --account %s` probes at once", account.Name)
	lastsLong := d.Now.Sub(pause.Began) >= longOutage
	if pause.Cause == fleet.Quota {
		lastsLong = pause.Wait.Until.Sub(pause.Began) >= longLimit
	}
	switch {
	case pause.Outcome == fleet.Auth:
		alert.Type = "account_auth"
		alert.Message = fmt.Sprintf("%s Log in to its CLI, retry from a shell with the right key, or add credit. "+
			"It is probed slowly; %s.", lead, resume)
	case pause.Outcome == fleet.Failed:
		alert.Type = "agent_broken"
		alert.Message = fmt.Sprintf("%s %d tasks failed like that before any progress; check its CLI. %s.",
			lead, failuresToBlameAgent, resume)
	case lastsLong:
		alert.Type = "account_outage"
		alert.Priority = fleet.P2
		alert.Message = fmt.Sprintf("%s That began %s ago, and the next probe is in %s.",
			lead, units.About(d.Now.Sub(pause.Began)), units.About(pause.Wait.Left(d.Now)))
	default:
		return
	}
	d.change.Raise = append(d.change.Raise, alert)
}

// pauseAlertKey gives a bad login a key of its own, so that an outage's alert cannot hide it.
func pauseAlertKey(a fleet.Account, o fleet.Outcome) string {
	if o == fleet.Auth {
		return "auth:" + a.Name
	}
	return "paused:" + a.Name
}

// AlertsOfPause reports whether the alert with some key tells of an account's pause.
func AlertsOfPause(key, account string) bool {
	a := fleet.Account{Name: account}
	return key == pauseAlertKey(a, fleet.Auth) || key == pauseAlertKey(a, "")
}

// noteAnswer records that a run has got an answer. If the run was a probe, its account or agent is released onto a ramp.
func noteAnswer(d *draft, account *fleet.Account, run fleet.Run) {
	account.Suspects = fleet.Suspects{}
	if account.Pause != nil && isProbe(run, *account.Pause) {
		lasted := d.Now.Sub(account.Pause.Began)
		logAccount(d, *account, "released", fmt.Sprintf("run %s got an answer, after %s", run.ID, units.About(lasted)))
		d.change.Clear = append(d.change.Clear, pauseAlertKey(*account, fleet.Auth), pauseAlertKey(*account, ""))
		if account.Pause.Outcome.Refused() {
			account.Probation = fleet.Probation{Run: run.ID, Probes: account.Pause.Probes + 1}
		}
		account.Pause = nil
		account.Ramp.Since = d.Now
	}
	if run.ID == account.Probation.Run && !run.EndedAt.IsZero() && !run.Verdict.Outcome.Refused() {
		account.Probation = fleet.Probation{}
	}
}

// particulars matches what differs between two reports of one fault: numbers, ids and paths.
var particulars = text.Pattern(`\S*[/\d]\S*`)

// blameAgent handles a failure that came before any progress. It reports whether
// the agent's CLI is to blame, in which case the task takes no strike, and those that failed alike before it are acquitted.
func blameAgent(d *draft, dossier *fleet.Dossier, t *fleet.Task, v fleet.Verdict) bool {
	agent, run := &dossier.Agent, *dossier.Run
	if v.Outcome != fleet.Failed || v.Flaw != "" || run.Answered || run.Adapter == fleet.Plain {
		return false
	}
	if failure := particulars().ReplaceAllString(v.Reason, "#"); failure != agent.Suspects.Failure {
		agent.Suspects = fleet.Suspects{Failure: failure}
	}
	if tasks := agent.Suspects.Tasks; len(tasks) < failuresToBlameAgent && !slices.Contains(tasks, t.ID) {
		agent.Suspects.Tasks = append(slices.Clone(tasks), t.ID)
	}
	if len(agent.Suspects.Tasks) < failuresToBlameAgent {
		strikes := 1
		if isFutile(run, v) { // It is blocked instead.
			strikes = 0
		}
		agent.Suspects.Charges = charged(agent.Suspects.Charges, run.ID, strikes)
		return false
	}
	pauseAccount(d, agent, run, pace(*t), v)
	reason := fmt.Sprintf("its agent seems broken, as tasks %s failed alike, which is no strike: %s",
		text.List(agent.Suspects.Tasks), v.Reason)
	d.queueAfter(t, agent.Pause.Wait.Left(d.Now)+pace(*t), reason)
	for _, c := range agent.Suspects.Charges {
		acquit(d, *dossier, t, c, reason)
	}
	agent.Suspects.Charges = nil
	return true
}

// ProbeNow ends the wait of a paused account or agent.
func ProbeNow(m Moment, a fleet.Account) (fleet.Change, error) {
	if err := MayGovern(m.Actor, "resume an account"); err != nil {
		return fleet.Change{}, err
	}
	if a.Pause == nil {
		return fleet.Change{}, fleet.NotFound.Errorf("%s is not paused", DescribeRecord(a.Name)).Try("`midwatch status` shows what is")
	}
	d := m.draft()
	probeNow(d, a)
	return d.done()
}

func probeNow(d *draft, a fleet.Account) {
	if a.Pause == nil {
		return
	}
	pause := *a.Pause
	pause.Wait.Until = pause.Wait.Since
	pause.Prompted = true
	a.Pause = &pause
	logAccount(d, a, "probing", "resumed by "+d.Actor.String())
	d.change.Accounts = append(d.change.Accounts, a)
}

func logAccount(d *draft, a fleet.Account, to, reason string) {
	d.log(fleet.Event{Kind: fleet.EventAccount, To: to, Reason: fleet.ReasonAbout(DescribeRecord(a.Name), reason)})
}

// DescribeRecord turns the name of a fleet.Account record into words, such as "the account claude".
func DescribeRecord(name string) string {
	if agent, ok := strings.CutPrefix(name, fleet.AgentRecord("")); ok {
		return "the agent " + agent
	}
	if name == fleet.FleetRecord {
		return "the fleet"
	}
	return "the account " + name
}

func capitalize(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
