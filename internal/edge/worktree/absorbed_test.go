package worktree

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestWhichWorkATargetHasGotByHand(t *testing.T) {
	h := newHistory(t)
	base := h.commit("shared", "1\n2\n3\n4\n5\n")
	var tasks []fleet.Task
	work := func(title, start, file, content string) string {
		h.run("switch", "--detach", start)
		w := fleet.Work{Start: start, Head: h.commit(file, content), Touched: []string{file}}
		tasks = append(tasks, fleet.Task{Title: title, Work: w, Spec: fleet.Spec{Place: fleet.Place{Branch: "main"}}})
		return w.Head
	}
	merged := work("merged", base, "a", "a\n")
	work("in conflict", base, "shared", "uno\n2\n3\n4\n5\n")
	picked := work("picked", base, "shared", "one\n2\n3\n4\n5\n")
	work("elsewhere in that file", base, "shared", "1\n2\n3\n4\nfive\n")
	work("in another file", base, "b", "b\n")
	follower := work("squashed", work("squashed with its follower", base, "c", "draft\n"), "c", "final\n")
	tasks = append(tasks, fleet.Task{Title: "unknown here", Work: fleet.Work{Start: base, Head: strings.Repeat("1", len(base))}})

	h.run("switch", "main")
	h.commit("later", "x\n")
	h.run("merge", "--no-edit", merged)
	h.run("cherry-pick", picked)
	h.run("merge", "--squash", follower)
	h.commit()
	objects := h.run("count-objects")
	found, err := Merged(t.Context(), h.treeOf(fleet.Spec{}, fleet.Work{}), tasks)
	must(t, err)
	var titles []string
	for _, task := range found {
		titles = append(titles, task.Title)
	}
	expect.Equal(t, "merged", titles, []string{"merged", "picked", "squashed with its follower", "squashed"})
	expect.Equal(t, "the repository's objects", h.run("count-objects"), objects)
}
