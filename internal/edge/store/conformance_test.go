package store

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/midwatch/midwatch/internal/fleet"
)

// conform checks all that callers rely on in a database. open returns an empty
// store, and closes it when the test ends.
func conform(t *testing.T, open func(*testing.T) *Store) {
	for name, test := range map[string]func(fixture){
		"records come back whole":     recordsComeBackWhole,
		"commits are all or nothing":  commitsAreAllOrNothing,
		"stale revisions are refused": staleRevisionsAreRefused,
		"one live run a task":         oneLiveRunATask,
		"racing adders":               racingAddersGetDistinctIDs,
		"update decides again":        updateDecidesAgain,
		"views stand still":           viewsStandStill,
		"requests":                    requestsAreRememberedOnce,
		"text stays text":             textStaysText,
		"queue order":                 queueOrder,
		"queue exclusions":            queueExclusions,
		"next due":                    nextDue,
		"far followers":               farFollowersAreCountedOff,
		"dossier":                     dossier,
		"a queue with parts full":     queueLeavesOutWhatIsFull,
		"a queue with a choice":       queueLeavesOutATaskOnlyIfAllItsAccountsAreFull,
		"a queue with folders in use": queueLeavesOutOccupiedFolders,
		"a queue by the clock":        queueKeepsToTheClock,
		"work for later":              workForLaterDoesNotKeepTheQueueFromDraining,
		"what was spent":              spentSince,
		"filter":                      filter,
		"has work":                    hasWork,
		"followed":                    followedTasks,
		"env in use":                  envInUse,
		"events":                      eventsArePagedInOrder,
		"alerts":                      alertsOpenOnce,
		"outbox":                      outbox,
		"ballots":                     ballotsAreInPlayUntilRetired,
		"timeouts":                    gatesThatTimedOutAreFoundByTheirTime,
		"stirred by a breaker":        aBreakerStirsAllThatItMayHold,
		"last words":                  lastWords,
		"titles":                      titlesAreSearchedLiterally,
		"waiters":                     waitersComeInTheirTurn,
		"totals":                      runsAreSummedUp,
		"samples":                     samplesKeepTheWorstOfEachHost,
		"placement":                   tasksGoOnlyToHostsThatFit,
		"holders":                     aRetryPrefersItsHolder,
		"programs":                    programsThatAreNeeded,
		"seats":                       seatsOfWhatIsLimited,
		"racing claims":               racingHostsClaimEachTaskOnce,
		"racing for a pool":           aPoolHoldsAcrossHosts,
		"cursors":                     aCursorSkipsNoEvent,
		"former names":                aTaskStaysUnderItsFormerName,
		"remarks":                     remarksAreThoseThatStillMatter,
		"veil":                        aVeiledStoreHasNoWordsOfHiddenTasks,
		"sealed values":               onlySealedValuesThatAreNeededStay,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(fixture{t, open(t)})
		})
	}
}

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// fixture is a test with a store of its own.
type fixture struct {
	*testing.T
	store *Store
}

func (f fixture) commit(c fleet.Change) {
	f.Helper()
	c.At = noon
	if err := f.store.Commit(f.Context(), c); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) put(tasks ...fleet.Task) {
	f.Helper()
	f.commit(fleet.Change{Tasks: tasks})
}

// queue returns the ids of all the tasks in a host's queue, in order.
func (f fixture) queue(now time.Time, host string, full fleet.Full) ids {
	f.Helper()
	return idsOf(read(f.store.Queue().Ready(f.Context(), now, host, full, 99)).must(f))
}

func (f fixture) equal(what string, got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// result carries a query's two values into a method that can fail the test.
type result[T any] struct {
	value T
	err   error
}

func read[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(t testing.TB) T {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r.value
}

func task(id fleet.TaskID, state fleet.TaskState, edits ...func(*fleet.Task)) fleet.Task {
	t := fleet.Task{ID: id, State: state, MovedAt: noon, Spec: fleet.Spec{Agent: fleet.Agent{Name: "claude"}}}
	for _, edit := range edits {
		edit(&t)
	}
	return t
}

func live(t *fleet.Task) {
	t.Live = true
	t.Runs = 1
}

func after(ids ...fleet.TaskID) func(*fleet.Task) {
	return func(t *fleet.Task) { t.Spec.After = ids }
}

func waiting(d time.Duration) func(*fleet.Task) {
	return func(t *fleet.Task) { t.Wait = fleet.Wait{Since: noon, Until: noon.Add(d)} }
}

func run(id fleet.TaskID, number int, state fleet.RunState) fleet.Run {
	return fleet.Run{ID: fleet.RunID{Task: id, Number: number}, State: state, Host: "here"}
}

type ids = []fleet.TaskID

func idsOf(tasks []fleet.Task) (all ids) {
	for _, t := range tasks {
		all = append(all, t.ID)
	}
	return all
}
