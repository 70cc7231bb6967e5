package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestARetryChangesTheFollowingOnlyAsItIsTold(t *testing.T) {
	earlier := fleet.Spec{Proposal: fleet.Proposal{Forge: fleet.Forge{Repo: "o/app"}}} // of a release that did not follow
	followed := earlier
	followed.Following = fleet.Following{On: true, Rounds: 5, Quiet: time.Second}
	for want, c := range map[string]struct {
		spec  fleet.Spec
		given request.Settings
	}{
		"{true true 5 0s 1s []}":           {followed, request.Settings{"auto_merge": {"true"}}},
		"{false false 3 336h0m0s 1m0s []}": {earlier, nil},
		"{true false 3 336h0m0s 1m0s []}":  {earlier, request.Settings{"follow": {"true"}}},
		"and follow is false":              {earlier, request.Settings{"auto_merge": {"true"}}},
		"is for a task with --pr":          {fleet.Spec{}, request.Settings{"auto_merge": {"true"}}},
	} {
		amended, err := withFlags(t.Context(), c.spec, c.given)
		got := fmt.Sprint(amended.Following)
		if err != nil {
			got = err.Error()
		}
		expect.Mentions(t, fmt.Sprint(c.given), got, want)
	}
}
