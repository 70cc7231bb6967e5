package store

import (
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func ballotsAreInPlayUntilRetired(f fixture) {
	ctx, ballots := f.Context(), f.store.Ballots()
	f.commit(fleet.Change{
		Gates: []fleet.Gate{{ID: 1}, {ID: 2, ResolvedAt: noon}},
		Ballots: []fleet.Ballot{
			{ID: "live", Gate: 1, Channel: "ntfy"},
			{ID: "used", Gate: 1, Channel: "ntfy", Presses: []string{"1"}},
			{ID: "late", Gate: 2, Channel: "ntfy"},
			{ID: "retired", Gate: 2, Channel: "slack", RetiredAt: noon},
		},
	})
	var due []string
	for _, b := range read(ballots.ToRetire(ctx, "ntfy")).must(f) {
		due = append(due, b.ID)
		b.RetiredAt = noon
		f.commit(fleet.Change{Ballots: []fleet.Ballot{b}})
	}
	f.equal("to retire", due, []string{"used", "late"})
	f.equal("left to retire", len(read(ballots.ToRetire(ctx, "ntfy")).must(f)), 0)

	inPlay := func(channel string, after time.Time) bool {
		return read(ballots.AnyInPlay(ctx, channel, after)).must(f)
	}
	f.equal("just retired, and long since", []bool{inPlay("slack", noon.Add(-time.Second)), inPlay("slack", noon)}, []bool{true, false})
	f.equal("forgetting", f.store.Forget(ctx, noon.Add(time.Second)), nil)
	f.equal("live, and forgotten", []bool{inPlay("ntfy", noon), inPlay("slack", noon.Add(-time.Second))}, []bool{true, false})
}

func gatesThatTimedOutAreFoundByTheirTime(f fixture) {
	f.commit(fleet.Change{Gates: []fleet.Gate{
		{ID: 1, ResolvedAt: noon}, {ID: 2, ResolvedAt: noon, Timeout: time.Hour}, {ID: 3, ResolvedAt: noon.Add(-1), Timeout: time.Hour},
	}})
	found := read(f.store.Gates().TimedOut(f.Context(), noon)).must(f)
	f.equal("only the second", len(found) == 1 && found[0].ID == 2, true)
}
