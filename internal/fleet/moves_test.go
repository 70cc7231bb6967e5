package fleet

import (
	"slices"
	"testing"
)

var runStates = []RunState{RunCreated, RunInitializing, RunReady, RunRunning, RunPaused, RunCompleting, RunDone, RunFailed}

func TestTaskMoves(t *testing.T) {
	for _, s := range TaskStates() {
		unfinished := slices.Contains(UnfinishedStates(), s)
		followsWork := s == TaskRunning || s == TaskValidating || s == TaskReviewing || s == TaskBlocked
		for claim, holds := range map[string]bool{
			"is finished or unfinished":           s.Finished() != unfinished,
			"can be cancelled only if unfinished": s.CanMove(TaskCancelled) == unfinished,
			"can be held by a gate":               s.CanMove(TaskBlocked) == (s != TaskBlocked),
			"runs only if ready":                  s.CanMove(TaskRunning) == (s == TaskReady),
			"can become ready":                    s.CanMove(TaskReady) == (s != TaskReady),
			"is done only after work":             s.CanMove(TaskDone) == followsWork,
			"is the first state only if pending":  TaskState("").CanMove(s) == (s == TaskPending),
			"does not move to itself":             !s.CanMove(s),
			"can be reached":                      reaches(taskMoves, "", s),
			"can still get done":                  reaches(taskMoves, s, TaskDone),
		} {
			if !holds {
				t.Errorf("not true of a %s task: it %s", s, claim)
			}
		}
	}
}

func TestRunMoves(t *testing.T) {
	for _, s := range runStates {
		for claim, holds := range map[string]bool{
			"can fail until it has ended":   s.CanMove(RunFailed) != s.Ended(),
			"never moves once it has ended": (len(runMoves[s]) == 0) == s.Ended(),
			"is done only after completing": s.CanMove(RunDone) == (s == RunCompleting),
			"pauses only while running":     s.CanMove(RunPaused) == (s == RunRunning),
			"can be reached":                reaches(runMoves, "", s),
			"can get done unless it failed": reaches(runMoves, s, RunDone) == (s != RunFailed),
		} {
			if !holds {
				t.Errorf("not true of a %s run: it %s", s, claim)
			}
		}
	}
}

func reaches[S comparable](moves map[S][]S, from, to S) bool {
	seen := []S{from}
	for i := 0; i < len(seen); i++ {
		for _, next := range moves[seen[i]] {
			if !slices.Contains(seen, next) {
				seen = append(seen, next)
			}
		}
	}
	return slices.Contains(seen, to)
}
