package rules

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/testkit/golden"
)

// TestRuns plays the scenarios in testdata/runs, whose README has the notation.
func TestRuns(t *testing.T) {
	paths, err := filepath.Glob("testdata/runs/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d scenarios: %v", len(paths), err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			written, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			golden.Check(t, path, play(t, string(written)))
		})
	}
}

// play returns a file's comments and input lines, each with what the rules have made of it indented below.
func play(t expect.Tester, file string) string {
	var out strings.Builder
	var s *scenario
	for line := range strings.Lines(file) {
		words := strings.Fields(line)
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		switch {
		case len(words) == 0 || words[0] == "#":
		case words[0] == "given":
			s = newScenario(t, words[1:])
		default:
			for _, said := range s.happen(words[0], words[1:]) {
				out.WriteString("    " + said + "\n")
			}
		}
	}
	return out.String()
}

// scenario is task 1 of a world, with a runner that does nothing but report the results that it is given.
type scenario struct {
	*world
	run     fleet.RunID
	pending Action
	// examined has the scenario answer DoExamine and DoRecallBase itself. Otherwise they find nothing, untold.
	examined bool
}

func newScenario(t expect.Tester, traits []string) *scenario {
	s := spec()
	for _, trait := range traits {
		switch trait {
		case "in-place":
			s.Place.InPlace = true
		case "keep":
			s.Keep = true
		case "travels":
			s.Place.Host = "here"
			s.Place.Remote = "/remote"
		case "setup":
			s.Setup = append(s.Setup, fleet.Script{Command: "install"})
		case "check":
			s.Checks = append(s.Checks, fleet.Script{Command: "test"})
		case "service":
			s.Services = append(s.Services, fleet.Service{Script: fleet.Script{Command: "serve"}, Ready: "ping"})
		case "teardown":
			s.Teardown = append(s.Teardown, fleet.Script{Command: "uninstall"})
		case "lands":
			s.Landing.Into = "main"
		case "reviewer":
			s.Landing.Reviewer = new(profile("critic"))
		case "merge-step":
			s.Part = fleet.Part{Pipeline: 1, Merge: true}
		case "judging-step":
			s.Part = fleet.Part{Pipeline: 1, ReadOnly: true, OnFailure: fleet.Continue}
		case "planner":
			s.Planning.On = true
		case "test-step":
			s.Part = fleet.Part{Pipeline: 1, ReadOnly: true, OnFailure: fleet.Fix}
		case "task", "examined":
		default:
			t.Fatalf("no task is %q", trait)
		}
	}
	w := newWorld(t).add(s)
	if slices.Contains(traits, "test-step") {
		task := w.tasks[1]
		task.Prompted = false
		w.tasks[1] = task
	}
	return &scenario{world: w, examined: slices.Contains(traits, "examined")}
}

// happen applies one input line.
func (s *scenario) happen(verb string, args []string) []string {
	switch verb {
	case "admit":
		admitted := s.apply(s.tryStart(1))
		s.run = s.tasks[1].LastRun()
		return append(admitted, s.next(Result{})...)
	case "adopt":
		return s.next(Result{})
	case "reach":
		return s.reach(strings.Join(args, " "))
	case "cancel":
		return s.apply(Cancel(s.moment, s.dossier(1)))
	case "reply":
		return s.apply(Reply(s.moment, s.dossier(1), "try again"))
	case "roll-back":
		return s.apply(plainRollback(s.moment, s.dossier(1), ""))
	case "drop-checks":
		t := s.tasks[1]
		t.Spec.Checks = nil
		s.tasks[1] = t
		return nil
	case "choose":
		return s.apply(Resolve(s.moment, s.openGates(1)[0], []fleet.Dossier{s.dossier(1)}, args[0], ""))
	case "take-over":
		return s.apply(TakeOver(s.moment, s.dossier(1)))
	case "host-lost":
		return s.apply(Abandon(s.moment, s.dossier(1), s.run))
	}
	return s.next(s.result(verb, args))
}

// reach lets all go well, through as many runs as it takes, until the rules ask for an action.
func (s *scenario) reach(action string) []string {
	for !strings.HasPrefix(describe(s.pending), action) {
		switch s.pending.Kind {
		case "", DoFinish:
			s.happen("admit", nil) // This fails the test once the task is done.
		case DoStep:
			s.happen("exits", []string{"0"})
		default:
			s.happen("ok", nil)
		}
	}
	return []string{"next: " + describe(s.pending)}
}

// result is what a runner would report of the pending action.
func (s *scenario) result(verb string, args []string) Result {
	has := func(word string) bool { return slices.Contains(args, word) }
	if isStep := s.pending.Kind == DoStep; isStep != (verb == "exits" || verb == "stopped") {
		s.t.Fatalf("%q is no result of %q", verb, s.pending.Kind)
	}
	r := Result{Of: s.pending, Work: s.tasks[1].Work}
	r.Services = s.endedServices(verb, args)
	switch verb {
	case "exits":
		code, _ := strconv.Atoi(args[0])
		r.Step = StepResult{Ending: watch.Ending{Exit: fleet.Exit{Code: &code}}, SigningFailed: has("unsigned")}
		if has("beside-a-server") {
			r.Step.Company.Neighbours = []watch.Neighbour{{Server: watch.Server{Port: 3000}, Needed: true}}
		}
	case "stopped":
		r.Step.Ending.Exit.Stop = &fleet.Stop{Outcome: fleet.Outcome(args[0]), Reason: "the stop"}
	case "fails":
		r.Failure = &GitFailure{
			Err: errors.New("git"), Transient: has("locked"), DiskUnwritable: has("disk-full"), Refused: has("refused"),
		}
		if has("conflict") {
			r.Failure.Conflicts = "a.go"
		}
		if has("diverged") {
			r.Failure.Err = fleet.Conflict.Errorf("git")
		}
	case "ok":
		succeed(&r, has)
	default:
		s.t.Fatalf("nothing can %q", verb)
	}
	return r
}

// endedServices returns those that the pending action stops, or that a line names.
func (s *scenario) endedServices(verb string, args []string) (ended []fleet.Step) {
	for _, service := range s.runs[s.run].LiveServices() {
		unready := service.Name == s.pending.Service.Name && (verb != "exits" || args[0] != "0")
		switch {
		case slices.Contains(args, service.Name):
			service.Exit = &fleet.Exit{Code: new(1)}
		case s.pending.Kind == DoStopServices || unready:
			service.Exit = &fleet.Exit{Stop: &fleet.Stop{Reason: "the stop"}}
		default:
			continue
		}
		ended = append(ended, service)
	}
	return ended
}

// succeed fills in what an action finds when git works.
func succeed(r *Result, has func(string) bool) {
	r.Vanished = has("vanished")
	if has("strays") {
		r.Strays = []string{"refs/saved"}
	}
	if has("moved") {
		r.Undelivered = fleet.Conflict.Errorf("a person has moved the branch")
	}
	if has("checked-out") {
		r.Undelivered = fleet.Invalid.Errorf("a person has the branch checked out")
	}
	r.Uncommitted = has("uncommitted")
	if has("unmerged") {
		r.Unmerged = []string{"task 0"}
	}
	if has("markers") {
		r.Marked = []string{"a.go"}
	}
	if has("bad-plan") {
		r.Plan.Faults = []string{"line 1 is wrong\n  mend it", "line 2 is wrong"}
	}
	if has("mid-rebase") {
		r.Problem = "a rebase is under way"
	}
	if has("nested-repository") {
		r.Sealing = fleet.Sealing{Unsaved: "it has a repository inside", LeftOut: "it has a repository inside"}
	}
	if has("differs") {
		r.Sealing.Differs = "an ignored file"
	}
	if has("suspects") {
		r.Examination = fleet.Examination{Suspects: []string{"a_test.go"}, AsInBase: "reverted"}
	}
	if has("deleted-test") {
		r.Examination.Concerns = []fleet.Concern{{Kind: fleet.ConcernDeleted, Message: "deletes a test"}}
	}
	if has("no-changes") {
		r.Work.Changes = &fleet.Diffstat{}
	}
	if has("ignored-files") {
		r.Work.Ignored = &fleet.Ignored{Count: 1, Files: []string{"lib/a"}}
	}
	if has("green-base") {
		r.Base = fleet.BaseResult{Key: r.Of.Base.Key}
	}
	switch r.Of.Kind {
	case DoSetAside:
		r.SavedAs = "refs/aside"
	case DoPrepare:
		r.Work.Tree = cmp.Or(r.Work.Tree, fleet.TreeCreated)
	case DoAssemble:
		r.Merge = fleet.Merge{Into: "main", Base: "base", Head: "head", Commit: "merged", Empty: has("empty")}
	case DoSeal:
		r.Work.Head = "head"
	case DoPush:
		r.Work.Pushed = r.Work.Head
	}
}

// next asks the rule, commits as a runner would, and describes both.
func (s *scenario) next(last Result) (said []string) {
	j := NewJournal(s.moment, s.tasks[1], s.runs[s.run])
	s.pending = j.Next(last)
	switch {
	case s.pending.Kind == DoFinish:
		return s.apply(j.Finish(s.dossier(1), s.pending.Verdict))
	case j.Changed():
		said = s.apply(j.Change())
	}
	if kind := s.pending.Kind; !s.examined && (kind == DoExamine || kind == DoRecallBase) {
		return append(said, s.happen("ok", []string{"green-base"})...)
	}
	return append(said, "next: "+describe(s.pending))
}

// apply commits a change, and says what it did in terms that no rewording of a message alters.
func (s *scenario) apply(change fleet.Change, err error) (said []string) {
	s.t.Helper()
	was := s.tasks[1]
	verdictWas := s.runs[s.run].Verdict.Outcome
	s.commit(change, err)
	task := s.tasks[1]
	run := s.runs[s.run]
	for _, e := range change.Events {
		switch {
		case e.Kind == fleet.EventWarning:
			said = append(said, "a warning")
		case e.Kind == fleet.EventRun && e.To != string(fleet.RunCreated) && e.To != string(fleet.RunReady):
			said = append(said, "run: "+e.To)
		case e.Kind == fleet.EventTask && e.To != "":
			said = append(said, "task: "+e.To)
		}
	}
	note := func(changed bool, words string) {
		if changed {
			said = append(said, words)
		}
	}
	note(run.Verdict.Outcome != verdictWas, "verdict: "+string(run.Verdict.Outcome))
	note(task.Work.Tree != was.Work.Tree && !task.Spec.Place.InPlace, "worktree: "+cmp.Or(string(task.Work.Tree), "absent"))
	note(task.Work.Kept != "" && was.Work.Kept == "", "worktree: kept")
	for _, c := range task.OpenConcerns() {
		note(len(was.OpenConcerns()) == 0, "concern: "+string(c.Kind))
	}
	note(task.Base.Alike && !was.Base.Alike, "it fails as its base does")
	note(task.Strikes > was.Strikes, fmt.Sprint("strike ", task.Strikes))
	note(task.Candidate.Passed.Exists() && !was.Candidate.Passed.Exists(), "its target may move")
	return said
}

func describe(a Action) string {
	words := []string{string(a.Kind)}
	if a.Kind == DoStep {
		words = []string{"await", a.Step.Name}
		if a.Fresh {
			words[0] = "start"
		}
	}
	if a.Fresh && a.Service.Name != "" {
		words = append(words, "with", a.Service.Name)
	}
	if len(a.Turn.Ports) > 0 {
		words = append(words, "in its turn")
	}
	if a.Kind == DoRewind {
		words = append(words, "from", string(a.From))
	}
	for _, option := range []struct {
		set  bool
		name string
	}{
		{a.Stage, "+stage"},
		{a.CheckMerge, "+check-merge"},
		{a.Snapshot, "+snapshot"},
		{a.Measure, "+measure"},
		{a.CatchUp, "+catch-up"},
	} {
		if option.set {
			words = append(words, option.name)
		}
	}
	return strings.Join(words, " ")
}
