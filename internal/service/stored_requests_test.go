package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
)

// storedRequest is a row of the store's requests, as a released midwatch wrote it.
type storedRequest struct {
	Digest string `json:"digest"`
	Result string `json:"result"`
}

// repeat makes a request under an id, and returns the result in the shape in which that is stored.
type repeat func(ctx context.Context, s *Service, id string) (any, error)

// TestRequestsOfEarlierReleasesAreRecognised repeats each request that testdata/stored_requests.json holds. A digest
// that has changed makes the repeat a conflict, and a result that has lost a field does not come back whole.
// The first release wrote that file, so its entries never change.
func TestRequestsOfEarlierReleasesAreRecognised(t *testing.T) {
	stored, err := files.ReadJSON[map[string]storedRequest]("testdata/stored_requests.json")
	if err != nil {
		t.Fatal(err)
	}
	all := repeats()
	if got, want := slices.Sorted(maps.Keys(all)), slices.Sorted(maps.Keys(stored)); !slices.Equal(got, want) {
		t.Fatalf("the test repeats %q, and the file holds %q", got, want)
	}
	s := withTaskAndGate(t)
	for id, first := range stored {
		t.Run(id, func(t *testing.T) {
			row := fleet.Request{ID: id, Digest: first.Digest, Result: first.Result}
			if err := s.State.Store.Commit(t.Context(), fleet.Change{At: time.Now(), Request: &row}); err != nil {
				t.Fatal(err)
			}
			result, err := all[id](t.Context(), s, id)
			if err != nil {
				t.Fatal(err)
			}
			got, err := json.Marshal(result)
			var now, then any
			if cmp.Or(err, json.Unmarshal(got, &now), json.Unmarshal([]byte(first.Result), &then)) != nil || !covers(now, then) {
				t.Errorf("the repeat got %s (%v), want %s", got, err, first.Result)
			}
		})
	}
}

// covers reports whether a JSON value is an earlier one, but for keys that its objects have gained.
func covers(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		object, isObject := now.(map[string]any)
		for key, value := range then {
			if kept, has := object[key]; !has || !covers(kept, value) {
				return false
			}
		}
		return isObject
	case []any:
		list, isList := now.([]any)
		return isList && slices.EqualFunc(list, then, covers)
	}
	return now == then
}

// withTaskAndGate returns a service whose store has task 1 and gate 1, which some operations read after a repeat.
func withTaskAndGate(t *testing.T) *Service {
	t.Helper()
	dir := t.TempDir()
	env := proc.Env{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "MIDWATCH_HOME=" + filepath.Join(dir, "state"), "MIDWATCH_HOST_AUTOSTART=false",
		"MIDWATCH_TASK_SANDBOX=false",
	}
	opened, err := state.Create(t.Context(), env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(opened.Close)
	s := New(opened)
	if _, err := s.Add(t.Context(), "", request.NewTask{Prompt: "Wait", Repo: dir, External: true}); err != nil {
		t.Fatal(err)
	}
	if _, err := s.OpenGate(t.Context(), request.NewGate{Question: "Why?"}); err != nil {
		t.Fatal(err)
	}
	return s
}

// repeats has the least and the most that each operation can be asked, by request id.
func repeats() map[string]repeat {
	all := map[string]repeat{}
	for _, group := range []map[string]repeat{taskRepeats(), decisionRepeats(), workerRepeats(), fleetRepeats()} {
		maps.Copy(all, group)
	}
	return all
}

// noResult is what is stored for an operation that only changes something.
type noResult struct{}

func taskRepeats() map[string]repeat {
	add := func(tasks ...request.NewTask) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			added, err := s.Add(ctx, id, tasks...)
			if err != nil {
				return nil, err
			}
			return slices.Min(added.IDs), nil
		}
	}
	retry := func(r request.Retry) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			r.RequestID = id
			return withNoResult(s.Retry(ctx, r))
		}
	}
	land := func(ids []fleet.TaskID, l request.Landing) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			done, err := s.Land(ctx, request.Land{Selection: request.Only(ids...), Landing: l, RequestID: id})
			if want := request.Distinct(ids); err == nil && !slices.Equal(done.Tasks, want) {
				err = fmt.Errorf("the repeat is about the tasks %v, want %v", done.Tasks, want)
			}
			return done.Before, err // Only that is stored, as the rest follows from the request.
		}
	}
	clean := func(c request.Cleanup) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			c.RequestID = id
			return s.Clean(ctx, c)
		}
	}
	start := func(n request.NewPipeline) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			n.RequestID = id
			pipeline, _, err := s.StartPipeline(ctx, n)
			return pipeline, err
		}
	}
	none := request.Settings{}
	settings := request.Settings{"check": {"make test", "make <lint>"}, "timeout": {"2h"}, "setup": {}}
	landing := request.Landing{Into: "main", Squash: true, Review: []string{"codex", "human"}}
	return map[string]repeat{
		"add-least": add(request.NewTask{Prompt: "Fix it", Repo: "/shop", Settings: none}),
		"add-most": add(request.NewTask{
			Prompt: "Fix «it» & more\n", Command: []string{"make", "all"}, Title: "Fix", Repo: "/shop/../shop/web", Base: "v1",
			Service: "billing", Pool: "rust", Priority: -3, After: []fleet.TaskID{9, 2, 9}, Keep: true, Landing: landing,
			Settings: settings, PR: true, On: "gpu", Issue: "https://example.com/o/r/issues/4",
		}),
		"add-external": add(request.NewTask{Prompt: "Fix it", Repo: "/shop", InPlace: true, External: true, Settings: none}),
		"add-issue":    add(request.NewTask{Issue: "https://example.com/o/r/issues/4", Settings: none}),
		"add-empty-lists": add(request.NewTask{
			Prompt: "Fix it", Repo: "/shop", Command: []string{}, After: []fleet.TaskID{},
			Landing: request.Landing{Review: []string{}}, Settings: none,
		}),
		"add-file": add(
			request.NewTask{Prompt: "Second", Repo: "/shop", Settings: none, Follows: []int{1, 1}, Origin: "tonight.md:1"},
			request.NewTask{Prompt: "First", Repo: "/shop", Settings: none, Origin: "tonight.md:2"},
		),
		"retry-least": retry(request.Retry{Of: request.Only(1), Settings: none}),
		"retry-most":  retry(request.Retry{Of: request.Only(1), Note: "Use v2", Settings: settings, Rollback: true}),
		"land-least":  land([]fleet.TaskID{1}, request.Landing{}),
		"land-most":   land([]fleet.TaskID{3, 1, 3}, landing),
		"clean-least": clean(request.Cleanup{}),
		"clean-empty": clean(request.Cleanup{Selection: request.Selection{Tasks: []fleet.TaskRange{}}}),
		"clean-most":  clean(request.Cleanup{Selection: request.Only(3, 1, 3), Repo: "shop", DryRun: true, Force: true}),

		"pipeline-start-least": start(request.NewPipeline{Formula: "review", Settings: none}),
		"pipeline-start-no-vars": start(request.NewPipeline{
			Formula: "review", Vars: map[string]string{}, Settings: none, Every: new(request.Duration),
		}),
		"pipeline-start-most": start(request.NewPipeline{
			Formula: "./nightly.toml", Repo: "shop", Base: "v1", Service: "billing", Priority: 2, On: "gpu",
			Vars: map[string]string{"spec": "spec.md", "area": "tax"}, Settings: settings, Every: new(request.Duration(24 * time.Hour)),
		}),
		"pipeline-cancel": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.CancelPipeline(ctx, 4, id)
		},
		"pipeline-resume": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.ResumePipeline(ctx, 4, id)
		},

		"cancel": func(ctx context.Context, s *Service, id string) (any, error) {
			return withNoResult(s.Cancel(ctx, request.Only(1), id))
		},
		"pause": func(ctx context.Context, s *Service, id string) (any, error) {
			return withNoResult(s.Pause(ctx, request.Only(1), request.Pause{RequestID: id}))
		},
		"resume": func(ctx context.Context, s *Service, id string) (any, error) {
			return withNoResult(s.Pause(ctx, request.Only(1), request.Pause{Resume: true, RequestID: id}))
		},
		"reply": func(ctx context.Context, s *Service, id string) (any, error) {
			return withNoResult(s.Reply(ctx, request.Reply{Of: request.Only(1), Text: "Go on", RequestID: id}))
		},
	}
}

func decisionRepeats() map[string]repeat {
	open := func(n request.NewGate) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			n.RequestID = id
			gate, err := s.OpenGate(ctx, n)
			return json.Number(gate.ID), err
		}
	}
	resolve := func(a request.Answer) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			a.RequestID = id
			_, err := s.ResolveGate(ctx, a)
			return noResult{}, err
		}
	}
	reset := func(service, agent string) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			return s.ResetBreakers(ctx, request.BreakerReset{Service: service, Agent: agent, RequestID: id})
		}
	}
	return map[string]repeat{
		"gate-open-least": open(request.NewGate{Question: "Which?"}),
		"gate-open-most": open(request.NewGate{
			Question: " Which? ", Why: "Both fit", Options: []string{" the  old", "new"}, Recommendation: "new",
			Tasks: []fleet.TaskID{3, 1, 3},
		}),
		"gate-resolve-least":  resolve(request.Answer{Gate: "1", Option: "continue"}),
		"gate-resolve-most":   resolve(request.Answer{Gate: "1", Option: "cancel", Note: "Too late"}),
		"breaker-reset-least": reset("billing", ""),
		"breaker-reset-most":  reset("billing", "claude"),
		"alert-ack":           func(ctx context.Context, s *Service, id string) (any, error) { return s.Ack(ctx, "disk", id) },
		"patrol-episode": func(ctx context.Context, s *Service, _ string) (any, error) {
			gate, _, err := state.Replay[int64](ctx, s.State.Store.Reader, request.FindingKey("episode"))
			return gate, err
		},
	}
}

func workerRepeats() map[string]repeat {
	claim := func(c request.Claim) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			c.RequestID = id
			return s.Claim(ctx, c)
		}
	}
	heartbeat := func(h request.Heartbeat) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			h.RequestID = id
			return s.Heartbeat(ctx, h)
		}
	}
	requeue := func(r request.Requeue) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			r.RequestID = id
			return s.Requeue(ctx, r)
		}
	}
	submit := func(sub request.Submission, tasks []fleet.TaskID, tokens ...string) repeat {
		sub.SetHeld(tasks, tokens)
		return func(ctx context.Context, s *Service, id string) (any, error) {
			sub.RequestID = id
			return s.Submit(ctx, sub)
		}
	}
	return map[string]repeat{
		"claim-least":     claim(request.Claim{Owner: "builder"}),
		"claim-most":      claim(request.Claim{Task: 1, Owner: "builder", Lease: new(request.Duration(90 * time.Second))}),
		"heartbeat-least": heartbeat(request.Heartbeat{Task: 1, Token: "abc"}),
		"heartbeat-most": heartbeat(request.Heartbeat{
			Task: 1, Token: "abc", Progress: new("3 of\n7"), Lease: new(request.Duration(time.Hour)),
		}),
		"requeue-least": requeue(request.Requeue{Task: 1, Token: "abc"}),
		"requeue-most": requeue(request.Requeue{
			Task: 1, Token: "abc", Reason: "Gone", Fingerprint: "TEST/login", Owner: "builder", Force: true,
		}),
		"submit-least": submit(request.Submission{}, []fleet.TaskID{1}, "abc"),
		"submit-most": submit(request.Submission{Result: "Done", Branch: "fix", Commit: "3f2a9c1"},
			[]fleet.TaskID{3, 1, 3}, "abc", "def"),
	}
}

func fleetRepeats() map[string]repeat {
	report := func(r fleet.Report) repeat {
		r.Reporter = fleet.Reporter{Service: "billing", Agent: "dev"}
		return func(ctx context.Context, s *Service, id string) (any, error) { return s.Report(ctx, r, id) }
	}
	unschedule := func(formula, service string) repeat {
		return func(ctx context.Context, s *Service, id string) (any, error) {
			return s.Unschedule(ctx, formula, service, id)
		}
	}
	blocked := fleet.Status{
		Keyword: fleet.StatusBlockedExternal, Details: "No key", Category: "credentials", Missing: "KEY", Action: "Set it",
	}
	return map[string]repeat{
		"report-least":  report(fleet.Report{Kind: fleet.ReportStatus, Status: fleet.Status{Keyword: fleet.StatusDone}}),
		"report-status": report(fleet.Report{Kind: fleet.ReportStatus, Status: blocked}),
		"report-review": report(fleet.Report{
			Kind: fleet.ReportReview, Review: fleet.Review{Passed: true, Summary: "Fine", Findings: []string{"A typo"}},
			Document: json.RawMessage(`{"verdict": "pass"}`), Topic: "security",
		}),
		"report-stage": report(fleet.Report{
			Kind: fleet.ReportStage, Stage: fleet.ServiceStage{Project: "shop", State: "live", Details: "v2"},
		}),
		"report-lesson": report(fleet.Report{
			Kind: fleet.ReportLesson, Lesson: fleet.Lesson{Problem: "Slow", RootCause: "No index", Fix: "Add one", Prevention: "Measure"},
		}),
		"unschedule-least": unschedule("audit", ""),
		"unschedule-most":  unschedule("audit", "billing"),

		"tick": func(ctx context.Context, s *Service, id string) (any, error) { return s.Tick(ctx, id) },
		"fleet-pause": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.PauseFleet(ctx, request.Pause{RequestID: id})
		},
		"fleet-resume": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.PauseFleet(ctx, request.Pause{Resume: true, RequestID: id})
		},
		"account-resume": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.PauseAccount(ctx, "claude", request.Pause{Resume: true, RequestID: id})
		},
		"host-drain": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.DrainHost(ctx, "b2", true, id)
		},
		"host-resume": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.DrainHost(ctx, "b2", false, id)
		},
		"host-forget": func(ctx context.Context, s *Service, id string) (any, error) {
			return noResult{}, s.ForgetHost(ctx, "b2", id)
		},
	}
}

func withNoResult[T any](_ T, err error) (any, error) { return noResult{}, err }
