package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// A task with a concern is done on its own branch, but its work does not land until a person has accepted the concern.

// raiseConcerns replaces a task's concerns by those of a run that has passed. What a person has accepted of the same
// changes stays accepted.
func raiseConcerns(d *draft, t *fleet.Task, found []fleet.Concern) {
	earlier := t.Concerns
	t.Concerns = nil
	for _, c := range found {
		if slices.Contains(t.Spec.Waive, c.Kind) {
			continue
		}
		c.Accepted = slices.ContainsFunc(earlier, func(e fleet.Concern) bool {
			return e.Accepted && e.Kind == c.Kind && e.Digest == c.Digest && slices.Equal(e.Files, c.Files)
		})
		t.Concerns = append(t.Concerns, c)
		if !c.Accepted {
			d.log(fleet.Event{Kind: fleet.EventWarning, Task: t.ID, Reason: "a concern: it " + c.Message})
		}
	}
}

func acceptConcerns(t *fleet.Task) {
	t.Concerns = slices.Clone(t.Concerns)
	for i := range t.Concerns {
		t.Concerns[i].Accepted = true
	}
}

// describeConcerns words a task's open concerns as the rest of a sentence that begins with the task.
func describeConcerns(t fleet.Task) string {
	var all []string
	for _, c := range t.OpenConcerns() {
		all = append(all, c.Message)
	}
	return strings.Join(all, "; it ")
}

// withConcerns adds a task's open concerns to a reason.
func withConcerns(reason string, t fleet.Task) string {
	if len(t.OpenConcerns()) == 0 {
		return reason
	}
	return reason + ", and it " + describeConcerns(t)
}

// holdForConcerns keeps a candidate with open concerns from its target, and reports whether it did.
func holdForConcerns(d *draft, t *fleet.Task) bool {
	if t.Landing().Into == "" || len(t.OpenConcerns()) == 0 {
		return false
	}
	read := fmt.Sprintf("`midwatch diff %d` shows the change", t.ID)
	reason := fmt.Sprintf("its work waits to land on %s, as it %s", t.Landing().Into, describeConcerns(*t))
	d.block(t, fleet.GateConcern, fleet.Verdict{Reason: reason, Detail: t.Result, Remedy: read})
	return true
}

// answerConcerns lets a task go on whose concerns a person has accepted at its gate.
func answerConcerns(d *draft, dossier fleet.Dossier, t *fleet.Task, reason string) {
	acceptConcerns(t)
	switch {
	case t.Offered():
		t.Candidate.Since = d.Now
		d.unblock(dossier.Gates, t, reason)
	case len(d.gatesHolding(dossier.Gates, t.ID)) > 0: // Whoever has asked the other question wants its agent to go on.
		d.unblock(dossier.Gates, t, reason)
	default:
		passOn(d, dossier, t, doneReason(*t)+", which "+d.Actor.String()+" has accepted")
	}
}

// refuseConcerns is the error for a landing that was asked for without accepting them.
func refuseConcerns(t fleet.Task) error {
	if len(t.OpenConcerns()) == 0 {
		return nil
	}
	return fleet.Conflict.Errorf("task %d has a concern: it %s", t.ID, describeConcerns(t)).
		Try("read `midwatch diff %d`, and if it is right, `midwatch land %[1]d --accept`", t.ID)
}

// changedNothing reports whether an agent that was meant to edit has left its branch as it found it.
func changedNothing(t fleet.Task, run fleet.Run) bool {
	part, changes := t.Spec.Part, t.Work.Changes
	meantToEdit := t.Prompted && !t.Spec.ReadOnly() && !part.Merge && !part.Review && run.ByHand == ""
	landedBefore := t.Proof.Merge.Into != "" && !t.Proof.Merge.Empty || t.Pull.Number != 0
	return meantToEdit && changes != nil && changes.Files == 0 && !landedBefore
}

func emptyConcern(t fleet.Task) fleet.Concern {
	message := "changed nothing"
	if words := text.LastLine(t.Result); words != "" {
		message += fmt.Sprintf(", and ended with %q", text.Line(words, 300))
	}
	return fleet.Concern{Kind: fleet.ConcernEmpty, Message: message, Digest: fmt.Sprintf("%.8x", sha256.Sum256([]byte(t.Result)))}
}

// holdIfEmpty asks a person about a task that has changed nothing, if that cannot be all, and reports whether it did.
func holdIfEmpty(d *draft, dossier fleet.Dossier, t *fleet.Task) bool {
	if !slices.ContainsFunc(t.OpenConcerns(), func(c fleet.Concern) bool { return c.Kind == fleet.ConcernEmpty }) {
		return false
	}
	var why string
	switch {
	case endsOnQuestion(t.Result):
		why = "ended on a question"
	case t.Landing().Into != "" || t.Spec.Proposal.Asked():
		why = "was to land"
	case len(dossier.Followers)+len(dossier.FarFollowers) > 0:
		why = "has tasks that follow it"
	default:
		return false
	}
	reason := fmt.Sprintf("it changed nothing, and %s: %s", why, cmp.Or(text.Line(lastParagraph(t.Result), 400), "it said nothing"))
	remedy := fmt.Sprintf("`midwatch reply %d TEXT` answers it", t.ID)
	d.block(t, fleet.GateEmpty, fleet.Verdict{Reason: reason, Detail: t.Result, Remedy: remedy})
	return true
}

func lastParagraph(words string) string {
	paragraphs := strings.Split(strings.TrimSpace(words), "\n\n")
	return paragraphs[len(paragraphs)-1]
}

var (
	question   = text.Pattern(`[?？؟][\s*_"'”)\]` + "`" + `]*($|\s\p{Lu})`)
	listOption = text.Pattern(`(?m)(^\s*([-*•]|\w[.)])\s.*\n?)+\z`)
)

// endsOnQuestion reports whether a message's last paragraph asks something, or leads to a list of choices that way.
func endsOnQuestion(words string) bool {
	words = strings.TrimSpace(words)
	return question().MatchString(lastParagraph(words)) || question().MatchString(lastParagraph(listOption().ReplaceAllString(words, "")))
}

// onlyIgnored returns the verdict on an agent whose whole work is in files that git ignores. It is told so once, if it has
// an attempt left: the files may also be what a test has left, and the task one of research.
func onlyIgnored(j *Journal) (v fleet.Verdict, sentBack bool) {
	t := &j.task
	attempts := t.Spec.Limits.Attempts
	if !changedNothing(*t, j.run) || t.Work.Ignored == nil || t.ToldIgnored || attempts > 0 && t.Strikes+1 >= attempts {
		return v, false
	}
	t.ToldIgnored = true
	reason := "all that it made is in files that git ignores: " + text.List(t.Work.Ignored.Files)
	return fleet.Verdict{Outcome: fleet.CheckFailed, Reason: reason, Detail: prompt.Ignored(*t.Work.Ignored)}, true
}
