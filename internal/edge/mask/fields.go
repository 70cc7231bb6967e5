package mask

import (
	"encoding/json"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// This file says which fields of the records hold text. The names of a task's files count as text, since no file is
// opened by them. All other fields name something, such as a folder, a commit or a session, and must be stored as they
// are even if a password happens to be part of the name.
//
// Each function works on its copy of a record, and copies whatever it reaches through a slice, a map or a pointer.

// reword is what is done to a text.
type reword func(string) string

func (f reword) all(fields ...*string) {
	for _, field := range fields {
		*field = f(*field)
	}
}

func (f reword) list(words []string) []string { return edited(words, func(s *string) { *s = f(*s) }) }

// edited returns a copy of a slice, with each item edited.
func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}

// editedCopy is edited for a pointer, which may be nil.
func editedCopy[T any](original *T, edit func(*T)) *T {
	if original == nil {
		return nil
	}
	v := *original
	edit(&v)
	return &v
}

func wordsOfChange(c fleet.Change, mask, seal reword) fleet.Change {
	c.Tasks = wordsOfTasks(c.Tasks, mask, seal)
	c.Prompts = edited(c.Prompts, func(p *fleet.Prompt) { seal.all(&p.Text) })
	c.Pipelines = edited(c.Pipelines, func(p *fleet.Pipeline) {
		seal.spec(&p.FixSpec)
		seal.all(&p.FixPrompt)
		p.CheckedOff = mask.list(p.CheckedOff)
		p.Steps = edited(p.Steps, func(s *fleet.PlannedStep) { mask.all(&s.Skipped) })
	})
	c.Schedules = edited(c.Schedules, func(s *fleet.Schedule) { *s = settingsOf(*s, seal) })
	c.Runs = edited(c.Runs, func(r *fleet.Run) {
		*r = wordsOfRun(*r, mask)
		if r.State.Ended() {
			*r = commandsOf(*r, mask)
		} else { // A new daemon starts a step from its record.
			*r = commandsOf(*r, seal)
		}
	})
	c.Gates = edited(c.Gates, mask.gate)
	c.Breakers = edited(c.Breakers, func(b *fleet.Breaker) { mask.all(&b.LastError) })
	c.Accounts = edited(c.Accounts, func(a *fleet.Account) {
		mask.all(&a.Suspects.Failure)
		a.Pause = editedCopy(a.Pause, func(p *fleet.Pause) { mask.all(&p.Reason) })
	})
	c.Hosts = edited(c.Hosts, func(h *fleet.Host) { mask.all(&h.Hold, &h.Trouble) })
	c.Reports = edited(c.Reports, func(r *fleet.Report) { *r = wordsOfReport(*r, mask) })
	c.Events = edited(c.Events, func(e *fleet.Event) { mask.all(&e.Reason) })
	c.Messages = edited(c.Messages, func(m *fleet.Message) { mask.all(&m.Text, &m.Question) })
	c.Raise = edited(c.Raise, func(a *fleet.Alert) { mask.all(&a.Message) })
	c.Request = editedCopy(c.Request, func(r *fleet.Request) { r.Result = mask.exceptLeases(c.Tasks).inJSON(r.Result) })
	return c
}

// wordsOfTasks copies the list only if a text in it changes. A task's record is large, and one change may add 100,000.
func wordsOfTasks(tasks []fleet.Task, mask, seal reword) []fleet.Task {
	var changed, copied bool
	mask, seal = mask.noting(&changed), seal.noting(&changed)
	for i := range tasks {
		t := instructionsOf(wordsOfTask(tasks[i], mask), seal)
		if changed && !copied {
			tasks, copied = slices.Clone(tasks), true
		}
		if copied {
			tasks[i] = t
		}
	}
	return tasks
}

// noting is f, and sets a flag whenever it changes a text.
func (f reword) noting(changed *bool) reword {
	return func(words string) string {
		reworded := f(words)
		*changed = *changed || reworded != words
		return reworded
	}
}

// exceptLeases spares the tokens of some tasks' leases. A worker may keep its token in a variable, and a repeat of its
// request must still get that back.
func (f reword) exceptLeases(tasks []fleet.Task) reword {
	return func(words string) string {
		if slices.ContainsFunc(tasks, func(t fleet.Task) bool { return t.Lease.Token == words }) {
			return words
		}
		return f(words)
	}
}

func wordsOfTask(t fleet.Task, f reword) fleet.Task {
	f.all(&t.Title, &t.Reason, &t.Setback, &t.Findings, &t.Result, &t.Work.Kept, &t.Lease.Progress, &t.Candidate.Hold, &t.Spec.Part.Gate)
	f.all(&t.Plan, &t.Cron.Skipped, &t.RepeatKey, &t.Base.Result.Fingerprint)
	t.Tally.Findings = f.list(t.Tally.Findings)
	t.Claims = edited(t.Claims, func(c *fleet.Claim) { f.all(&c.Reason, &c.Fingerprint) })
	t.Concerns = edited(t.Concerns, f.concern)
	t.Work.Touched = f.list(t.Work.Touched)
	t.Work.Ignored = editedCopy(t.Work.Ignored, func(i *fleet.Ignored) { i.Files = f.list(i.Files) })
	t.Work.Cargo = editedCopy(t.Work.Cargo, func(c *fleet.Cargo) {
		c.Uncarried = f.list(c.Uncarried)
		c.Riders = edited(c.Riders, func(r *fleet.Rider) { r.Latest = f.list(r.Latest) })
	})
	f.follow(&t.Pull.Follow)
	for _, proof := range []*fleet.Proof{&t.Proof, &t.Candidate.Passed} {
		f.all(&proof.Review)
		proof.Checks = edited(proof.Checks, func(s *fleet.Step) {
			f.step(s)
			f.all(&s.Command)
		})
	}
	return t
}

// instructionsOf rewords what a task runs and is told.
func instructionsOf(t fleet.Task, f reword) fleet.Task {
	f.spec(&t.Spec)
	t.Notes = f.list(t.Notes)
	t.Asked.Reviewer = editedCopy(t.Asked.Reviewer, f.agent)
	c := &t.Candidate
	c.Setup, c.Checks, c.Teardown = f.scripts(c.Setup), f.scripts(c.Checks), f.scripts(c.Teardown)
	c.Variables, c.Services = f.variables(c.Variables), f.services(c.Services)
	return t
}

func (f reword) spec(s *fleet.Spec) {
	f.agent(&s.Agent)
	s.Fallbacks, s.Landing.Reviewer = edited(s.Fallbacks, f.agent), editedCopy(s.Landing.Reviewer, f.agent)
	s.Setup, s.Checks, s.Teardown = f.scripts(s.Setup), f.scripts(s.Checks), f.scripts(s.Teardown)
	s.Planning.Checks = f.scripts(s.Planning.Checks)
	s.Env, s.Variables, s.Services = f.list(s.Env), f.variables(s.Variables), f.services(s.Services)
	s.Given = editedMap(s.Given, f.list)
}

func (f reword) agent(a *fleet.Agent) {
	if len(a.Command) > 1 { // The first word names the program.
		a.Command = slices.Concat(a.Command[:1], f.list(a.Command[1:]))
	}
	a.Args = f.list(a.Args)
	f.all(&a.Prompt)
}

func (f reword) scripts(all []fleet.Script) []fleet.Script {
	return edited(all, func(s *fleet.Script) { f.all(&s.Command) })
}

func (f reword) variables(all []fleet.Variable) []fleet.Variable {
	return edited(all, func(v *fleet.Variable) { f.all(&v.Value) })
}

func (f reword) services(all []fleet.Service) []fleet.Service {
	return edited(all, func(s *fleet.Service) { f.all(&s.Command, &s.Ready) })
}

func settingsOf(s fleet.Schedule, f reword) fleet.Schedule {
	s.Vars, s.Settings = editedMap(s.Vars, f), editedMap(s.Settings, f.list)
	return s
}

func editedMap[V any](m map[string]V, edit func(V) V) map[string]V {
	if m == nil {
		return nil
	}
	result := make(map[string]V, len(m))
	for key, value := range m {
		result[key] = edit(value)
	}
	return result
}

func wordsOfRun(r fleet.Run, f reword) fleet.Run {
	f.all(&r.Pulse.Activity, &r.Asked)
	f.verdict(&r.Verdict)
	r.Concerns = edited(r.Concerns, f.concern)
	r.Trials = edited(r.Trials, func(t *fleet.Trial) {
		f.all(&t.Why)
		t.Files = f.list(t.Files)
		f.verdict(&t.Verdict)
	})
	f.status(&r.Status)
	r.SubAgents = edited(r.SubAgents, func(a *fleet.SubAgent) { f.all(&a.Title, &a.Activity) })
	r.Review, r.Stop = editedCopy(r.Review, f.review), editedCopy(r.Stop, f.stop)
	r.Steps, r.Services = edited(r.Steps, f.step), edited(r.Services, f.step)
	r.Warnings = f.list(r.Warnings)
	return r
}

func commandsOf(r fleet.Run, f reword) fleet.Run {
	command := func(s *fleet.Step) { f.all(&s.Command) }
	r.Steps, r.Services = edited(r.Steps, command), edited(r.Services, command)
	return r
}

func (f reword) step(s *fleet.Step) {
	s.Doubt = editedCopy(s.Doubt, func(d *fleet.Doubt) { f.all(&d.Reason) })
	s.Exit = editedCopy(s.Exit, func(e *fleet.Exit) {
		f.all(&e.StartError)
		e.Stop = editedCopy(e.Stop, f.stop)
		e.Denials = edited(e.Denials, func(d *fleet.Denial) { f.all(&d.Path, &d.Allow) })
	})
}

func (f reword) verdict(v *fleet.Verdict) { f.all(&v.Reason, &v.Detail, &v.Remedy, &v.Result) }

func (f reword) follow(p *fleet.PullFollow) {
	answer := func(a *fleet.Answer) { f.all(&a.Text) }
	f.all(&p.Refusal, &p.Said)
	p.Answers = edited(p.Answers, answer)
	p.Feedback = editedCopy(p.Feedback, func(feedback *fleet.Feedback) {
		f.all(&feedback.Reason, &feedback.Words, &feedback.Said)
		feedback.Threads = edited(feedback.Threads, answer)
	})
}

func (f reword) gate(g *fleet.Gate) {
	f.all(&g.Question, &g.Why, &g.Remedy, &g.Recommended, &g.Answer, &g.Note, &g.Finding.Unblocks)
	f.status(&g.Status)
	g.Options = f.list(g.Options)
}

func (f reword) concern(c *fleet.Concern) {
	f.all(&c.Message)
	c.Files = f.list(c.Files)
}

func (f reword) stop(s *fleet.Stop) { f.all(&s.Reason, &s.Remedy) }

func (f reword) status(s *fleet.Status) { f.all(&s.Details, &s.Category, &s.Missing, &s.Action) }

func (f reword) review(r *fleet.Review) {
	f.all(&r.Summary)
	r.Findings = f.list(r.Findings)
}

func wordsOfReport(r fleet.Report, f reword) fleet.Report {
	f.status(&r.Status)
	f.review(&r.Review)
	f.all(&r.Stage.Details, &r.Lesson.Problem, &r.Lesson.RootCause, &r.Lesson.Fix, &r.Lesson.Prevention)
	if r.Document != nil {
		r.Document = json.RawMessage(f.inJSON(string(r.Document)))
	}
	return r
}

var jsonString = text.Pattern(`"(?:[^"\\]|\\.)*"`)

// inJSON rewords a document's strings one by one, so that it stays valid, however they were escaped.
func (f reword) inJSON(document string) string {
	return jsonString().ReplaceAllStringFunc(document, func(literal string) string {
		var words string
		if json.Unmarshal([]byte(literal), &words) != nil {
			return literal
		}
		reworded := f(words)
		if reworded == words {
			return literal
		}
		quoted, _ := json.Marshal(reworded) // A string always has a form.
		return string(quoted)
	})
}
