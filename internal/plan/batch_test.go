package plan

import (
	"slices"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

func following(origin string, follows ...int) request.NewTask {
	return request.NewTask{Prompt: "Fix it", Repo: "/shop", Origin: origin, Follows: follows}
}

func TestABatchNumbersEachTaskAfterThoseThatItFollows(t *testing.T) {
	for name, c := range map[string]struct {
		tasks []request.NewTask
		want  []fleet.TaskID
	}{
		"as given":           {[]request.NewTask{following("a"), following("b", 0), following("c")}, []fleet.TaskID{5, 6, 7}},
		"a later one first":  {[]request.NewTask{following("a", 2), following("b"), following("c")}, []fleet.TaskID{6, 7, 5}},
		"a chain, backwards": {[]request.NewTask{following("a", 1), following("b", 2), following("c")}, []fleet.TaskID{7, 6, 5}},
	} {
		batch, err := NewBatch(nil, c.tasks)
		if err != nil {
			t.Fatal(err)
		}
		if got := batch.IDs(5); !slices.Equal(got, c.want) {
			t.Errorf("%s: the ids are %v, want %v", name, got, c.want)
		}
	}
}

func TestABatchBlamesTheTaskThatIsWrong(t *testing.T) {
	for want, tasks := range map[string][]request.NewTask{
		"a: after: this is a cycle: the task follows itself":            {following("a", 0)},
		"b: after: this is a cycle: the task follows itself, through c": {following("a", 1), following("b", 2), following("c", 1)},
		"b: the prompt is empty":                                        {following("a"), {Origin: "b"}},
	} {
		if _, err := NewBatch(nil, tasks); !fleet.Invalid.Of(err) || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
