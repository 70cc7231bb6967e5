package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// maxQuestions bounds the gates that hold one task, against an agent that keeps asking.
const maxQuestions = 20

// Ask opens a gate with the actor's own question, and holds some tasks behind it. The run that asks
// is left to end by itself; the run of any other held task is evicted.
func Ask(m Moment, gate fleet.Gate, held []fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	gate.Kind = fleet.GateQuestion
	gate.OpenedAt = m.Now
	gate.OpenedBy = m.Actor.String()
	if len(gate.Options) == 0 {
		gate.Options = []string{fleet.OptionContinue, fleet.OptionCancel}
	}
	if gate.Recommended != "" {
		var err error
		gate.Recommended, err = matchOption(gate, gate.Recommended)
		d.refuse(err)
	}
	for _, dossier := range held {
		gate.Tasks = append(gate.Tasks, dossier.Task.ID)
		gate.Patient = gate.Patient || dossier.Task.Unanswered >= maxUnanswered
	}
	d.putGate(gate)
	for _, dossier := range held {
		d.holdFor(gate, dossier)
	}
	d.gateEvent(gate, "", "open", text.Line(gate.Question, 1000))
	d.announceQuestion(gate)
	return d.done()
}

func (d *draft) announceQuestion(gate fleet.Gate) {
	d.announce(gate, d.Actor.Run.Task, fmt.Sprintf("Gate %s, from %s: %s", gate.ID, d.Actor, text.Line(gate.Question, 1000)))
}

func (d *draft) holdFor(gate fleet.Gate, dossier fleet.Dossier) {
	t := d.latestTask(dossier.Task)
	d.refuse(MayTouch(d.Actor, t))
	switch {
	case t.State.Finished():
		d.refuse(fleet.Conflict.Errorf("task %d is %s, so no gate can hold it", t.ID, t.State))
	case len(d.gatesHolding(dossier.Gates, t.ID)) > maxQuestions:
		d.refuse(fleet.Conflict.Errorf("%d gates hold task %d already", maxQuestions, t.ID))
	case d.Actor.Run.Task == t.ID:
		run := *dossier.Run
		run.Asked = text.Line(gate.Question, 300)
		d.putRun(run)
	case t.State != fleet.TaskBlocked:
		d.evict(dossier, &t, fleet.Interrupted, fmt.Sprintf("held by gate %s", gate.ID))
		if t.InSetOfAnother() { // Otherwise the task would land with its set while it is held.
			d.retractCandidate(dossier, &t)
		}
		d.markBlocked(&t, heldBy(gate))
	}
	d.putTask(t)
}

// matchOption returns the gate's own spelling of an option.
func matchOption(gate fleet.Gate, option string) (string, error) {
	i := slices.Index(gate.Options, option)
	if i < 0 {
		i = slices.IndexFunc(gate.Options, func(o string) bool { return strings.EqualFold(o, strings.TrimSpace(option)) })
	}
	if i < 0 {
		return "", fleet.Invalid.Errorf("%q is not one of the gate's options", text.Line(option, 100)).
			Try("they are: %s", text.List(gate.Options))
	}
	return gate.Options[i], nil
}

// Resolve answers a gate, and applies the answer to the tasks that it holds.
// The same answer again changes nothing.
func Resolve(m Moment, gate fleet.Gate, held []fleet.Dossier, option, note string) (fleet.Change, error) {
	if err := MayGovern(m.Actor, "resolve a gate"); err != nil {
		return fleet.Change{}, err
	}
	option, err := matchOption(gate, option)
	switch {
	case err != nil:
		return fleet.Change{}, err
	case gate.Open():
	case option != gate.Answer:
		return fleet.Change{}, fleet.Conflict.Errorf("gate %s was already resolved as %q, by %s", gate.ID, gate.Answer, gate.ResolvedBy)
	case note != "" && note != gate.Note:
		return fleet.Change{}, fleet.Conflict.Errorf("gate %s was already resolved, without this note", gate.ID).
			Try("`midwatch reply ID TEXT` tells a task more")
	default:
		return fleet.Change{}, nil
	}
	return answerGate(m, gate, held, option, note)
}

func answerGate(m Moment, gate fleet.Gate, held []fleet.Dossier, option, note string) (fleet.Change, error) {
	d := m.draft()
	d.closeGate(gate, option, note)
	for _, dossier := range held {
		dossier.Task = d.latestTask(dossier.Task)
		if option == fleet.OptionCancel {
			d.cancel(dossier, fmt.Sprintf("cancelled by %s, at gate %s", m.Actor, gate.ID))
		} else {
			d.refuse(checkUnattended(dossier))
			d.applyAnswer(dossier, gate, option, note)
		}
	}
	return d.done()
}

// applyAnswer applies any answer but OptionCancel to one of the tasks that a gate held.
func (d *draft) applyAnswer(dossier fleet.Dossier, gate fleet.Gate, option, note string) {
	t := dossier.Task
	reason := fmt.Sprintf("%s chose %q at gate %s", d.Actor, option, gate.ID)
	defer func() { d.putTask(t) }()
	if gate.Kind == fleet.GateQuestion {
		d.addNote(&t, prompt.Answer(gate, option, note))
		countUnanswered(&t, gate)
		if asker := (fleet.Actor{Kind: fleet.ByRun, Run: t.LastRun()}); gate.OpenedBy == asker.String() { // The answer is a reply.
			startAtOnce(d, &t)
		}
		if note != "" || option != fleet.OptionContinue { // The task's agent must hear the answer before anything lands.
			d.retractCandidate(dossier, &t)
			for _, other := range d.gatesHolding(dossier.Gates, t.ID) {
				if slices.Contains([]fleet.GateKind{fleet.GateReview, fleet.GateLanding, fleet.GatePull, fleet.GateConcern}, other.Kind) {
					d.closeGate(other, withdrawn, "")
				}
			}
		}
		if t.State == fleet.TaskBlocked {
			d.unblock(dossier.Gates, &t, reason)
		}
		return
	}
	if option == fleet.OptionAccept && (gate.Kind == fleet.GateConcern || gate.Kind == fleet.GateEmpty) {
		answerConcerns(d, dossier, &t, reason)
		return
	}
	switch option {
	case fleet.OptionKeep:
		d.withdrawFromGates(dossier.Gates, t.ID, option, note)
		t.Declined = true
		stopFollowing(d, &t)
		d.markDone(dossier, &t, "kept on its branch by "+d.Actor.String())
		return
	case fleet.OptionStop:
		d.withdrawFromGates(dossier.Gates, t.ID, option, note)
		stopFollowing(d, &t)
		abandonRound(d, dossier, &t, "its pull request is left to "+d.Actor.String())
		return
	case fleet.OptionApprove:
		if gate.Kind == fleet.GateReview {
			clearCargo(&t)
		}
		if t.Offered() {
			approveCandidate(d, &t, "") // The gate has named its concerns.
		} else {
			t.Approved = true
			d.addNote(&t, note)
		}
		d.unblock(dossier.Gates, &t, "approved by "+d.Actor.String())
		return
	case fleet.OptionReject:
		noteSeen(d, &t)
		note = "I have reviewed your work, and do not accept it yet. " +
			cmp.Or(note, "Look it over against the task, and improve it.")
	case fleet.OptionRetry:
		catchUpWithBase(&t)
	case fleet.OptionExtend:
		t.Spec.Limits.Budget = extendedBudget(t)
	case fleet.OptionDone:
		t.ByHand = fleet.Checked
	case fleet.OptionAccept:
		t.ByHand = fleet.Unchecked
		t.AwaitsFix = false
	case fleet.OptionContinue:
		d.dropStranded(&t)
	}
	d.forgive(dossier, &t, note, reason)
	if gate.Kind == fleet.GateBase {
		answerForBase(d, &t, option)
	}
	d.unblock(dossier.Gates, &t, reason)
}
