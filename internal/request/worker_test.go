package request

import (
	"slices"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestASubmissionKeepsEveryTaskAndToken(t *testing.T) {
	for _, c := range []struct {
		tasks  []fleet.TaskID
		tokens []string
	}{
		{[]fleet.TaskID{1}, nil},
		{[]fleet.TaskID{2, 1}, []string{"a", "b"}},
		{[]fleet.TaskID{3, 1, 2}, []string{"a"}},
		{[]fleet.TaskID{1}, []string{"a", "b", "c"}},
	} {
		var s Submission
		s.SetHeld(c.tasks, c.tokens)
		if !slices.Equal(s.Tasks(), c.tasks) || !slices.Equal(s.Tokens(), c.tokens) {
			t.Errorf("the tasks %v and tokens %q came back as %v and %q", c.tasks, c.tokens, s.Tasks(), s.Tokens())
		}
	}
}
