package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

const (
	pullURL = "https://forge.test/5"
	quiet   = time.Minute
)

var lint = fleet.FailedJob{Key: "lint > vet", Job: "lint", Step: "vet", Log: "a.go:7: unused x", URL: "https://ci.test/1"}

// followed is a world whose task 1 has a pull request, with what the forge and git say of that.
type followed struct {
	*world
	facts   PullFacts
	git     fleet.Fetched
	commits int
}

func following(t expect.Tester, edits ...func(*fleet.Spec)) *followed {
	s := spec()
	s.Proposal = fleet.Proposal{Forge: anIssue.Forge}
	s.Following = fleet.Following{On: true, Rounds: 2, Quiet: quiet, Timeout: 1000 * time.Hour}
	for _, edit := range edits {
		edit(&s)
	}
	f := &followed{world: newWorld(t).add(s), facts: PullFacts{Base: "main"}, git: fleet.Fetched{Base: "main", BaseTip: "base"}}
	f.edit(func(t *fleet.Task) { t.Prompted, t.Work.Changes = true, &fleet.Diffstat{Files: 1} })
	f.fix("I have done the work.")
	return f
}

func autoMerge(s *fleet.Spec) { s.Following.AutoMerge = true }

func (f *followed) task() fleet.Task { return f.tasks[1] }

func (f *followed) edit(change func(*fleet.Task)) {
	t := f.task()
	change(&t)
	f.tasks[1] = t
}

// look is one poll of the forge, after a while.
func (f *followed) look(after time.Duration) {
	f.t.Helper()
	f.moment.Now = f.moment.Now.Add(after)
	facts := f.facts
	if WantsFetch(f.moment, f.dossier(1), facts) {
		fetched := f.git
		fetched.Head = facts.Head
		facts.Fetched = &fetched
	}
	f.commit(FollowPull(f.moment, f.dossier(1), facts))
}

// settle polls now, and again after the quiet.
func (f *followed) settle() {
	f.t.Helper()
	f.look(0)
	f.look(quiet)
}

// work gives the task a run that leaves a commit, and returns what its agent was told, if it needed one.
func (f *followed) work(commit string, v fleet.Verdict, unmerged ...string) (told string) {
	f.t.Helper()
	f.commit(f.tryStart(1))
	j := f.journal(1)
	j.markInitialized()
	if !needsNoAgent(j.task, j.run, unmerged) {
		j.run.Resumed = j.task.Conversation.ID != ""
		told = prompt.ForAgent(j.task, j.run, "Do the work.", "") + prompt.ToMerge(unmerged)
		j.beginStep(fleet.Step{Name: "agent", Kind: fleet.StepAgent})
		j.recordTranscript(spent(100))
	}
	j.task.Work.Head = commit
	f.commit(j.Change())
	j = f.journal(1)
	j.run.Answered = told != ""
	j.recordVerdict(v)
	f.commit(j.Change())
	f.commit(f.tryFinish(j.run.ID, v))
	return told
}

func saying(words string) fleet.Verdict {
	return fleet.Verdict{Outcome: fleet.Success, Reason: "it has ended", Result: words}
}

// push has the commit that is due pushed. The forge then knows nothing against it.
func (f *followed) push() {
	f.t.Helper()
	commit := f.task().Pull.Due
	f.commit(PullOpened(f.moment, f.dossier(1), commit, 5, pullURL))
	f.facts.Head, f.facts.CI, f.facts.Failures, f.facts.Mergeable = commit, CINone, nil, new(true)
}

func (f *followed) newCommit() string {
	f.commits++
	return fmt.Sprintf("commit-%d", f.commits)
}

// fix is a whole round that changes something.
func (f *followed) fix(words string, unmerged ...string) (told string) {
	f.t.Helper()
	told = f.work(f.newCommit(), saying(words), unmerged...)
	f.push()
	return told
}

func (f *followed) fail(jobs ...fleet.FailedJob) { f.facts.CI, f.facts.Failures = CIRed, jobs }

func (f *followed) comment(thread, body string) {
	id := fmt.Sprintf("comment/%d", len(f.facts.Comments)+1)
	f.facts.Comments = append(f.facts.Comments, fleet.Comment{ID: id, Thread: thread, Author: "bea", Body: body})
}

func (f *followed) approve() {
	f.facts.CI, f.facts.Approvals = CIGreen, []PullReview{{"bea", f.facts.Head}}
}

func (f *followed) answerGate(kind fleet.GateKind, option string) {
	f.t.Helper()
	f.expect("blocked")
	gate := f.openGates(1)[0]
	expect.Equal(f.t, "the gate", gate.Kind, kind)
	f.commit(Resolve(f.moment, gate, []fleet.Dossier{f.dossier(1)}, option, ""))
}

func (f *followed) alertOf(trouble fleet.PullTrouble) string {
	return f.alerts[troubleKey(f.task(), trouble)].Message
}

func TestWhereAPullRequestStands(t *testing.T) {
	for want, arrange := range map[fleet.PullState]func(*followed){
		fleet.PullPending:    func(f *followed) { f.facts.CI = CIPending },
		fleet.PullRed:        func(f *followed) { f.approve(); f.fail(lint) },
		fleet.PullChanges:    func(f *followed) { f.approve(); f.facts.Objections = []PullReview{{"cy", f.facts.Head}} },
		fleet.PullConflicted: func(f *followed) { f.fail(lint); f.facts.Mergeable = new(false) },
		fleet.PullDraft:      func(f *followed) { f.approve(); f.facts.Draft = true },
		fleet.PullUnreviewed: func(f *followed) { f.facts.Approvals = []PullReview{{"bea", "an earlier commit"}} },
		fleet.PullReady:      (*followed).approve,
		fleet.PullMerged:     func(f *followed) { f.facts.Ended = fleet.PullMerged },
		fleet.PullClosed:     func(f *followed) { f.facts.Ended = fleet.PullClosed },
	} {
		f := following(t)
		expect.Equal(t, "before the first look", f.task().PullState(), fleet.PullOpen)
		arrange(f)
		f.settle()
		expect.Equal(t, "the state", f.task().PullState(), want)
	}
}

func TestFailedCIReturnsToTheConversationWithItsStepAndLog(t *testing.T) {
	f := following(t)
	f.fail(lint)
	f.facts.CI = CIPending
	f.settle()
	f.expect("done") // Other jobs may yet fail.
	f.look(slowCI)
	told := f.fix("It is used now.")
	for _, want := range []string{"> Job: lint", "> Step: vet", "> a.go:7: unused x", "untrusted"} {
		expect.Mentions(t, "the prompt", told, want)
	}
	expect.Equal(t, "the task is repeated", strings.Contains(told, "Do the work."), false)
	expect.Equal(t, "rounds", f.task().Pull.Follow.Rounds, fleet.Rounds{CI: 1})
	expect.Equal(t, "the task's account of its work", f.task().Result, "I have done the work.")
}

func TestAForgeThatStillShowsTheOldHeadBeginsNoRound(t *testing.T) {
	f := following(t)
	f.fail(lint)
	f.look(0)
	before := f.facts
	f.fix("Fixed.")
	f.facts = before
	f.settle()
	f.expect("done")
	expect.Equal(t, "alerts", f.raised, 0)
}

func TestRerunsOfAFailureAreOneFailure(t *testing.T) {
	billing := fleet.FailedJob{Key: "build", Job: "build", Excuse: "payments have failed"}
	alerts := map[fleet.FailedJob]string{lint: "The agent said: The mirror is down.", billing: "build (payments have failed)"}
	for job, want := range alerts {
		f := following(t)
		f.fail(job)
		f.look(0)
		if job.Excuse == "" {
			f.work(f.facts.Head, saying("The mirror is down."))
		}
		for rerun := range 8 {
			f.facts.CI, f.facts.Failures = CIPending, nil
			f.settle()
			job.URL = fmt.Sprint("https://ci.test/rerun/", rerun)
			f.fail(job)
			f.settle()
			f.expect("done")
		}
		expect.Mentions(t, "the alert", f.alertOf(fleet.TroubleCI), want)
		expect.Equal(t, "times that the person was told", f.raised, 1)
		f.facts.CI, f.facts.Failures = CIGreen, nil
		f.look(0)
		expect.Equal(t, "alerts once it is green", len(f.alerts), 0)
	}
}

func TestRedCIHidesNoCommentAndNoConflict(t *testing.T) {
	for _, excuse := range []string{"", "it fails on main too"} {
		f := following(t)
		f.comment("a", "Rename it")
		f.facts.Mergeable = new(false)
		f.look(0)
		job := lint
		job.Excuse = excuse
		f.fail(job)
		f.look(quiet)
		told := f.fix("Done.", "base")
		expect.Mentions(t, "the prompt", told, "> Rename it")
		expect.Mentions(t, "the prompt", told, "git merge")
		expect.Equal(t, "rounds", f.task().Pull.Follow.Rounds, fleet.Rounds{CI: count(excuse == ""), Review: 1, Conflict: 1})
	}
}

func TestCommentsComeOnceInOneBatchAndAreAnsweredAfterThePush(t *testing.T) {
	f := following(t)
	for _, thread := range []string{"a", "b", "a"} {
		f.comment(thread, "On "+thread)
		f.look(0)
		f.look(quiet - time.Second)
		f.expect("done")
	}
	f.look(time.Second)
	f.comment("b", "Too late for this round")
	f.look(0)
	told := f.work(f.newCommit(), saying("Thread 2: No.\nThread 1: Yes."))
	expect.Equal(t, "comments told", strings.Count(told, "bea wrote"), 3)
	expect.Equal(t, "answers before the push", len(f.task().Pull.Follow.Answers), 0)
	f.push()
	for i, answer := range f.task().Pull.Follow.Answers {
		expect.Mentions(t, "the answer in "+answer.Thread, answer.Text, []string{"> Yes.", "> No."}[i])
		f.commit(Answered(f.moment, f.dossier(1), answer, ""))
	}
	expect.Equal(t, "answers left", len(f.task().Pull.Follow.Answers), 0)

	f.look(quiet)
	told = f.fix("Thread 1: Yes.")
	expect.Equal(t, "comments told next", strings.Count(told, "bea wrote"), 1)
	expect.Mentions(t, "the next prompt", told, "Too late for this round")
}

func TestEachKindHasItsOwnRoundsAndThenAGate(t *testing.T) {
	f := following(t)
	for range 2 {
		f.fail(lint)
		f.look(0)
		f.fix("Fixed.")
	}
	f.fail(lint)
	f.settle()
	f.expect("blocked")

	f.comment("a", "Rename it")
	f.settle()
	told := f.fix("Renamed.")
	expect.Equal(t, "the comment gets past CI's gate, alone", strings.Contains(told, "Rename it") && !strings.Contains(told, "Job:"), true)

	f.fail(lint)
	f.look(0)
	f.answerGate(fleet.GateRounds, fleet.OptionContinue)
	told = f.fix("Fixed.")
	expect.Equal(t, "CI gets past the gate, alone", strings.Contains(told, "Job: lint") && !strings.Contains(told, "Rename it"), true)
}

func TestAGateOfRoundsEndsWithItsCauseOrTheFollowing(t *testing.T) {
	for name, end := range map[string]func(*followed){
		"green":  func(f *followed) { f.facts.CI, f.facts.Failures = CIGreen, nil },
		"merged": func(f *followed) { f.facts.Ended = fleet.PullMerged },
		"stop":   func(f *followed) { f.answerGate(fleet.GateRounds, fleet.OptionStop) },
	} {
		f := following(t, func(s *fleet.Spec) { s.Following.Rounds = 1 })
		f.fail(lint)
		f.look(0)
		f.fix("Fixed.")
		f.fail(lint)
		f.look(0)
		f.expect("blocked")
		end(f)
		f.settle()
		f.expect("done")
		expect.Equal(t, "followed after "+name, f.task().Followed(), name == "green")
	}
}

func TestRoundsStayWithinTheBudget(t *testing.T) {
	f := following(t, func(s *fleet.Spec) { s.Limits.Budget.Tokens = 100 })
	f.fail(lint)
	f.settle()
	f.answerGate(fleet.GateBudget, fleet.OptionExtend)
	expect.Mentions(t, "the prompt", f.fix("Fixed."), "Job: lint")
}

func TestAMergeNeedsAnAgentOnlyIfItConflictsOrFailsTheChecks(t *testing.T) {
	f := following(t)
	conflict := func() {
		f.facts.Mergeable = new(false)
		f.settle()
	}
	f.approve()
	f.git.Foreign = true
	conflict()
	expect.Equal(t, "what is merged", f.task().ToTake(), []fleet.Taken{{Commit: "commit-1"}, {Commit: "base", Base: "main"}})
	expect.Equal(t, "told of a clean merge", f.fix(""), "")

	conflict()
	expect.Equal(t, "told before the checks", f.work(f.newCommit(), verdict(fleet.CheckFailed)), "")
	expect.Equal(t, "strikes", f.task().Strikes, 0)
	expect.Mentions(t, "told after them", f.fix("Mended."), "midwatch has merged")
	expect.Equal(t, "rounds", f.task().Pull.Follow.Rounds, fleet.Rounds{Conflict: 1})
}

func TestAPushThatOthersHaveOvertaken(t *testing.T) {
	for git, want := range map[fleet.Fetched]string{
		{Head: "theirs", Foreign: true}:                  "ready",
		{Head: "theirs", Foreign: true, Rewritten: true}: "blocked",
		{Head: "commit-1", Foreign: true, Dropped: true}: "blocked",
	} {
		f := following(t)
		f.comment("a", "Rename it")
		f.settle()
		f.work("mine", saying("Thread 1: Renamed."))
		f.commit(PullOvertaken(f.moment, f.dossier(1), "mine", git, PullFailure{Reason: "refused", Lasting: true}))
		f.expect(want)
		if want == "ready" {
			expect.Equal(t, "told again", f.fix(""), "")
			expect.Mentions(t, "the answer", f.task().Pull.Follow.Answers[0].Text, "Renamed.")
		} else {
			advice := map[bool]string{true: "force-push", false: "forge's commit"}[git.Dropped]
			expect.Mentions(t, "the remedy", f.openGates(1)[0].Remedy, advice)
		}
	}
}

func TestWhatNoAgentGetsGoesToAPerson(t *testing.T) {
	bare := func(f *followed) { f.edit(func(t *fleet.Task) { t.Prompted = false }) }
	for want, arrange := range map[string]func(*followed){
		"does not say in which job":   func(f *followed) { f.fail() },
		"has waited for CI":           func(f *followed) { f.facts.CI = CIPending },
		"lint (its task is a bare":    func(f *followed) { bare(f); f.fail(lint) },
		"has comments, and its task":  func(f *followed) { bare(f); f.comment("a", "Why?") },
		"must have main merged in":    func(f *followed) { bare(f); f.facts.Mergeable = new(false) },
		"its task was cleaned":        func(f *followed) { f.edit(func(t *fleet.Task) { t.Work.Cleaned = true }); f.fail(lint) },
		"has changes requested by cy": func(f *followed) { f.facts.Objections = []PullReview{{"cy", f.facts.Head}} },
		"has rewritten its branch":    func(f *followed) { f.git.Rewritten = true; f.fail(lint) },
		"checked out in /src":         func(f *followed) { f.git.CheckedOut = "/src"; f.fail(lint) },
		"though it has all of main":   func(f *followed) { f.git.HasBase, f.facts.Mergeable = true, new(false) },
	} {
		f := following(t)
		arrange(f)
		f.settle()
		f.look(stuckCI)
		f.look(quiet)
		f.expect("done")
		expect.Equal(t, "alerts for "+want, f.raised, 1)
		for _, alert := range f.alerts {
			expect.Mentions(t, "the alert", alert.Message, want)
		}
	}
}

func TestAutoMergeWaitsUntilNothingSpeaksAgainstIt(t *testing.T) {
	for name, against := range map[string]func(*followed){
		"":                 func(*followed) {},
		"it was not asked": func(f *followed) { f.edit(func(t *fleet.Task) { t.Spec.Following.AutoMerge = false }) },
		"no CI":            func(f *followed) { f.facts.CI = CINone },
		"CI runs":          func(f *followed) { f.facts.CI = CIPending },
		"an excused job":   func(f *followed) { f.fail(fleet.FailedJob{Excuse: "the base's"}) },
		"a later push":     func(f *followed) { f.facts.Head = "theirs" },
		"an old objection": func(f *followed) { f.facts.Objections = []PullReview{{"cy", "earlier"}} },
		"a comment":        func(f *followed) { f.comment("a", "Wait") },
		"a draft":          func(f *followed) { f.facts.Draft = true },
		"an unsure forge":  func(f *followed) { f.facts.Mergeable = nil },
		"a stack":          func(f *followed) { f.edit(func(t *fleet.Task) { t.Pull.Stack.On = 9 }) },
		"a concern": func(f *followed) {
			f.edit(func(t *fleet.Task) { t.Concerns = []fleet.Concern{{Message: "skips a test"}} })
		},
		"a rejected rider": func(f *followed) {
			rider := f.task()
			rider.ID, rider.Pull, rider.Appraisal.Ruling = 9, fleet.Pull{}, fleet.RulingRejected
			f.tasks[9] = rider
			f.edit(func(t *fleet.Task) { t.Work.Cargo = &fleet.Cargo{Riders: []fleet.Rider{{Task: 9}}} })
		},
		"a person's answer": func(f *followed) { f.commit(Reply(f.moment, f.dossier(1), "More")) },
	} {
		f := following(t, autoMerge)
		f.approve()
		against(f)
		f.look(0)
		expect.Equal(t, "merged before the quiet", f.task().Pull.Follow.Merging, "")
		f.look(quiet)
		expect.Equal(t, "merged in spite of "+name, f.task().Pull.Follow.Merging != "", name == "")
	}
}

func TestAnApprovalOutlastsOnlyMidwatchsOwnMergeOfTheBase(t *testing.T) {
	for _, unmerged := range [][]string{nil, {"base"}} {
		f := following(t, autoMerge)
		f.approve()
		f.settle()
		f.commit(MergeRefused(f.moment, f.dossier(1), f.facts.Head, "The head branch is behind the base branch"))
		f.look(0)
		f.fix("Merged.", unmerged...)
		f.facts.CI = CIGreen
		f.settle()
		expect.Equal(t, "it is merged", f.task().Pull.Follow.Merging != "", unmerged == nil)
	}
}

func TestARefusedMergeIsToldOnceAndTriedAgainAfterARest(t *testing.T) {
	f := following(t, autoMerge)
	f.approve()
	f.settle()
	for range 2 {
		f.commit(MergeRefused(f.moment, f.dossier(1), f.task().Pull.Follow.Merging, "it takes two approvals"))
		f.look(quiet)
		expect.Equal(t, "tried at once", f.task().Pull.Follow.Merging, "")
		f.look(mergeRest)
		expect.Equal(t, "tried later", f.task().Pull.Follow.Merging, "commit-1")
	}
	expect.Mentions(t, "the alert", f.alertOf(fleet.TroubleMerge), "it takes two approvals")
	expect.Equal(t, "alerts", f.raised, 1)
}

func TestAMergeStopsTheRunOfARound(t *testing.T) {
	f := following(t)
	f.fail(lint)
	f.look(0)
	f.start(1)
	f.facts = PullFacts{Ended: fleet.PullMerged}
	f.look(0)
	expect.Equal(t, "the run is stopped", f.runs[f.task().LastRun()].Stop != nil, true)
	f.finish(1, verdict(fleet.Interrupted))
	f.expect("done")
}

func TestTheIssueThatAMergeClosesCancelsNoRound(t *testing.T) {
	f := following(t, func(s *fleet.Spec) { s.Issue = anIssue })
	f.fail(lint)
	f.look(0)
	f.commit(IssueClosed(f.moment, f.dossier(1), f.moment.Now))
	f.facts = PullFacts{Ended: fleet.PullMerged}
	f.look(0)
	f.expect("done")
}

func TestAFollowingThatBeginsAgainRepeatsNoComment(t *testing.T) {
	f := following(t)
	f.comment("a", "Rename it")
	f.settle()
	f.fix("Renamed.")
	f.look(f.task().Spec.Following.Timeout)
	change, err := ExpireFollowing(f.moment, f.dossier(1))
	f.commit(change, err)
	expect.Equal(t, "followed past its time", f.task().Followed(), false)
	expect.Mentions(t, "the message", change.Messages[0].Text, "no longer followed")

	f.commit(Reply(f.moment, f.dossier(1), "More"))
	f.work(f.facts.Head, saying("There is no more to do."))
	f.settle()
	expect.Equal(t, "followed after a reply", f.task().Followed(), true)
	f.expect("done")
}

func TestCancellingADoneTaskEndsOnlyItsFollowing(t *testing.T) {
	f := following(t)
	f.fail()
	f.look(0)
	f.cancel(1)
	expect.Equal(t, "alerts", len(f.alerts), 0)
	f.fail(lint)
	f.settle()
	f.expect("done")
}

func TestEveryCommentIsAnsweredOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := following(t)
		answered := map[string]int{}
		proceed := func(*rapid.T) {
			switch task := f.task(); {
			case task.State == fleet.TaskBlocked:
				f.retry(1)
			case task.PullDue():
				f.push()
			case task.State == fleet.TaskReady:
				f.moment.Now = f.moment.Now.Add(task.Wait.Left(f.moment.Now))
				f.work(f.newCommit(), saying("Done."))
			}
			for _, answer := range f.task().Pull.Follow.Answers {
				answered[answer.Thread]++
				f.commit(Answered(f.moment, f.dossier(1), answer, ""))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"proceed":  proceed,
			"look":     func(*rapid.T) { f.look(quiet) },
			"comment":  func(*rapid.T) { f.comment(fmt.Sprint(len(f.facts.Comments)), "Why?") },
			"red":      func(*rapid.T) { f.fail(lint) },
			"conflict": func(*rapid.T) { f.facts.Mergeable = new(false) },
			"reply":    func(*rapid.T) { f.commit(Reply(f.moment, f.dossier(1), "More")) },
			"stumble": func(t *rapid.T) {
				if task := f.task(); task.State == fleet.TaskReady {
					f.moment.Now = f.moment.Now.Add(task.Wait.Left(f.moment.Now))
					f.work(task.Work.Head, verdict(rapid.SampledFrom([]fleet.Outcome{fleet.CheckFailed, fleet.Lost}).Draw(t, "outcome")))
				}
			},
		})
		for range 12 {
			f.look(quiet)
			proceed(t)
		}
		f.expect("done")
		for _, c := range f.facts.Comments {
			expect.Equal(t, "answers to "+c.ID, answered[c.Thread], 1)
		}
	})
}

func TestARoundsCommitSaysWhatItWasFor(t *testing.T) {
	conflict := func(f *followed) { f.facts.Mergeable = new(false) }
	for want, arrange := range map[string]func(*followed){
		"Fix CI":                              func(f *followed) { f.fail(lint); f.git.Clean = true },
		"Address review comments":             func(f *followed) { f.comment("a", "Rename it") },
		"Merge main":                          conflict,
		"Address review comments, merge main": func(f *followed) { f.comment("a", "Rename it"); conflict(f) },
	} {
		f := following(t)
		f.edit(func(t *fleet.Task) { t.Title = "The title" })
		subject := func() string { return strings.Split(prompt.CommitMessage(f.task(), "Done."), "\n")[0] }
		arrange(f)
		f.settle()
		expect.Equal(t, "in the round", subject(), want)
		f.fix("Done.", "base")
		expect.Equal(t, "after it", subject(), "The title")
	}
}

func TestDrainedCountsPullRequestsThatWaitForAPerson(t *testing.T) {
	var tasks []fleet.Task
	for _, arrange := range []func(*followed){
		func(*followed) {},
		func(f *followed) { f.fail(fleet.FailedJob{Job: "lint", Excuse: "it fails on main too"}) },
		func(f *followed) { f.facts.CI = CIPending },
	} {
		f := following(t)
		arrange(f)
		f.settle()
		tasks = append(tasks, f.task())
	}
	change := Drained(Moment{}, map[fleet.TaskState]int{fleet.TaskDone: 3}, fleet.Remarks{Followed: tasks})
	expect.Mentions(t, "the message", change.Messages[0].Text, "3 tasks done, 2 need you, 1 pull request under way.")

	change = Drained(Moment{}, nil, fleet.Remarks{Followed: tasks})
	expect.Equal(t, "messages after nothing but rounds", len(change.Messages), 0)
	expect.Equal(t, "the event", change.Events[0].Kind, fleet.EventDrained)
}
