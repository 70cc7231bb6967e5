package forge

import (
	"testing"
	"time"
)

func TestWoodpeckerListsAllPagesOfEitherVersionAndRestarts(t *testing.T) {
	const list = "GET /api/repos/8/pipelines?branch=main&page="
	w := woodpecker(t, canned(t, map[string]string{
		"GET /api/repos/lookup/o/app": `{"id": 8}`,
		list + "1&perPage=50":         `[{"id": 90, "number": 3, "status": "running", "created": 10, "started": 20, "finished": 0}]`,
		list + "2&perPage=50": `[{"number": 2, "status": "error", "created_at": 1, "started_at": 2, "finished_at": 3},
			{"number": 1, "status": "blocked"}]`,
		list + "3&perPage=50":           `[]`,
		"POST /api/repos/8/pipelines/3": `{"number": 4, "parent": 3, "status": "pending"}`,
	}), 0)
	want := []Pipeline{
		{Number: 3, State: Running, CreatedAt: time.Unix(10, 0), StartedAt: time.Unix(20, 0)},
		{Number: 2, State: Failure, CreatedAt: time.Unix(1, 0), StartedAt: time.Unix(2, 0)},
		{Number: 1, State: None},
	}
	got, err := w.Pipelines(t.Context(), Filter{Branch: "main"})
	expect(t, got, err, want)
	got, err = w.Pipelines(t.Context(), Filter{Branch: "main", Limit: 2})
	expect(t, got, err, want[:2])
	restarted, err := w.Restart(t.Context(), 3)
	expect(t, restarted, err, Pipeline{Number: 4, State: Pending})
}
