package rules

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestARetryMergesTheBranchOfAFailingBase(t *testing.T) {
	for name, c := range map[string]struct {
		vary   func(*fleet.Task)
		merges string
	}{
		"a failing base":    {func(*fleet.Task) {}, "main"},
		"a passing base":    {func(t *fleet.Task) { t.Base.Result.Failed = false }, ""},
		"a base to mend":    {func(t *fleet.Task) { t.Base.Excused = true }, ""},
		"a pull request":    {func(t *fleet.Task) { t.Spec.Proposal.Base = "main" }, ""},
		"a pipeline's step": {func(t *fleet.Task) { t.Spec.Part.Pipeline = 1 }, ""},
	} {
		for way, retry := range map[string]func(*world){
			"the command": func(w *world) { w.retry(1) },
			"its gate":    func(w *world) { w.resolve(fleet.OptionRetry) },
		} {
			t.Run(name+", by "+way, func(t *testing.T) {
				w := newWorld(t).add(spec())
				w.run(1, fleet.CheckFailed, fleet.CheckFailed, fleet.CheckFailed)
				task := w.tasks[1]
				task.Spec.Place.Branch, task.Base.Result.Failed = "main", true
				c.vary(&task)
				w.tasks[1] = task
				retry(w)
				expect.Equal(t, "the branch that it merges", w.tasks[1].Work.Target, c.merges)
			})
		}
	}
}
