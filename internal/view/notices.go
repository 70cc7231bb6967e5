package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Notice is something that needs a person, and is no gate.
type Notice struct {
	Key     string         `json:"key" doc:"stays the same for as long as the notice stands"`
	Mark    Badge          `json:"mark"`
	Message string         `json:"message"`
	Tasks   []fleet.TaskID `json:"tasks" doc:"the first few that it is about"`
	URL     string         `json:"url"`

	Remedy  Remedy `json:"remedy" doc:"resume_fleet, resume_account, probe_account, reset_breaker, acknowledge, review, or none"`
	Subject string `json:"subject" doc:"the account, the breaker's service or the alert that the remedy is for"`
	Agent   string `json:"agent" doc:"of the breaker"`
}

// Remedy is the operation that deals with a notice.
type Remedy string

// The remedies.
const (
	ResumeFleet   Remedy = "resume_fleet"
	ResumeAccount Remedy = "resume_account"
	ProbeAccount  Remedy = "probe_account"
	ResetBreaker  Remedy = "reset_breaker"
	Acknowledge   Remedy = "acknowledge"
	StartReview   Remedy = "review"
)

// notices lists first what stops the most work.
func (o *Overview) notices() []Notice {
	var all []Notice
	if line, amiss := o.Daemon.Line(o.needsDaemon()); amiss {
		all = append(all, Notice{Key: "daemon", Mark: Badge{"daemon", ToneBad}, Message: line})
	}
	if o.Paused {
		message := "The fleet is paused, " + o.PauseEnd() + "."
		all = append(all, Notice{Key: "fleet", Mark: Badge{"paused", ToneWarn}, Message: message, Remedy: ResumeFleet})
	}
	all = slices.Concat(all, Each(o.Breakers, breakerNotice), accountsAndAlerts(o.Accounts, o.Alerts), o.Remarks.notices())
	return Each(all, func(n Notice) Notice {
		const named = 5
		n.Message, n.Tasks = text.Clean(n.Message), listed(n.Tasks[:min(len(n.Tasks), named)])
		return n
	})
}

func (o *Overview) needsDaemon() bool { return len(o.Running)+len(o.Waiting)+len(o.PullRequests) > 0 }

func breakerNotice(b Breaker) Notice {
	name := b.Service + "/" + b.Agent
	return Notice{
		Key: "breaker " + name, Mark: Badge{"breaker", ToneBad}, Tasks: []fleet.TaskID{b.Task},
		Message: fmt.Sprintf("The breaker %s is open, since task %d failed: %s", name, b.Task, b.LastError),
		Remedy:  ResetBreaker, Subject: b.Service, Agent: b.Agent,
	}
}

// accountsAndAlerts gives a paused account one notice, in the words of its alert if it has one. A provider's refusal
// needs nobody while no task waits for the account.
func accountsAndAlerts(accounts []Account, alerts []Alert) (all []Notice) {
	for _, a := range Paused(accounts) {
		if a.PausedBy == "" && !a.HasTasks {
			continue
		}
		n := Notice{Key: "account " + a.Name, Mark: Badge{"paused", ToneWarn}, Message: a.Line(), Subject: a.Name, Remedy: a.remedy()}
		ofAccount := func(alert Alert) bool { return rules.AlertsOfPause(alert.Key, a.Name) }
		if i := slices.IndexFunc(alerts, ofAccount); i >= 0 && a.PausedBy == "" {
			n.Message, n.Mark.Tone = alerts[i].Message, alerts[i].tone()
			alerts = slices.DeleteFunc(slices.Clone(alerts), ofAccount)
		}
		all = append(all, n)
	}
	for _, a := range alerts {
		all = append(all, Notice{
			Key: "alert " + a.ID, Mark: Badge{a.Priority, a.tone()}, Message: a.Message, Remedy: Acknowledge, Subject: a.ID,
		})
	}
	return all
}

func (a Alert) tone() Tone {
	tones := map[string]Tone{fleet.P0.String(): ToneBad, fleet.P1.String(): ToneBad, fleet.P2.String(): ToneWarn}
	return cmp.Or(tones[a.Priority], ToneIdle)
}

func (r Remarks) notices() (all []Notice) {
	if r.Unreviewed > 0 {
		message := "Unreviewed: " + text.Count(r.Unreviewed, "task") + "."
		all = append(all, Notice{Key: "review", Mark: Badge{"review", ToneLive}, Message: message, Remedy: StartReview})
	}
	for _, t := range r.Doubtful {
		for i, c := range t.Concerns {
			all = append(all, Notice{
				Key: fmt.Sprintf("concern %d %d", t.Task, i), Mark: Badge{"concern", ToneWarn}, Tasks: []fleet.TaskID{t.Task},
				Message: fmt.Sprintf("Task %d (%s) %s", t.Task, t.Title, c.Message),
			})
		}
	}
	if more := r.DoubtfulCount - len(r.Doubtful); more > 0 {
		message := "And concerns about " + text.Count(more, "earlier task") + "."
		all = append(all, Notice{Key: "concerns", Mark: Badge{"concern", ToneWarn}, Message: message})
	}
	for _, p := range r.PullRequests {
		if p.NeedsYou {
			all = append(all, Notice{
				Key: "pull " + p.Task.String(), Mark: p.Mark, Tasks: []fleet.TaskID{p.Task}, URL: p.URL,
				Message: fmt.Sprintf("The pull request of task %d (%s) %s.", p.Task, p.Title, p.State.Phrase()),
			})
		}
	}
	for _, w := range r.Warnings {
		all = append(all, Notice{
			Key: "warning " + w.Message, Mark: Badge{"warning", ToneWarn}, Message: rules.WarningLine(w), Tasks: w.Tasks,
		})
	}
	return all
}
