package service

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// batch is tasks that are added together.
type batch struct {
	tasks []NewTask
	// order holds their indexes, each behind those that it follows, since a task
	// can follow only lower ids. It depends on nothing but the tasks, so the first
	// id is all that a repeated request needs to be remembered by.
	order []int
}

func newBatch(tasks []NewTask) (batch, error) {
	b := batch{tasks: slices.Clone(tasks)}
	var absolute memo[string, string]
	for i := range b.tasks {
		n := &b.tasks[i]
		if n.Dir != "" || n.Issue == "" { // An issue's project may yet say where.
			// With no working directory, resolve says so.
			n.Dir, _ = absolute.get(n.Dir, func() (string, error) { return filepath.Abs(n.Dir) })
		}
		n.After = slices.Compact(slices.Sorted(slices.Values(n.After)))
		n.Follows = slices.Compact(slices.Sorted(slices.Values(n.Follows)))
		if err := n.check(); err != nil {
			return b, n.blame(err)
		}
	}
	err := b.sort()
	return b, err
}

// sort keeps the order that was given, but for moving predecessors forward.
func (b *batch) sort() error {
	var path []int
	begun, placed := make([]bool, len(b.tasks)), make([]bool, len(b.tasks))
	var place func(int) error
	place = func(i int) error {
		if placed[i] {
			return nil
		}
		if begun[i] {
			return b.cycle(path[slices.Index(path, i):])
		}
		begun[i], path = true, append(path, i)
		for _, predecessor := range b.tasks[i].Follows {
			if err := place(predecessor); err != nil {
				return err
			}
		}
		placed[i], path, b.order = true, path[:len(path)-1], append(b.order, i)
		return nil
	}
	for i := range b.tasks {
		if err := place(i); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) cycle(members []int) error {
	var through string
	if len(members) > 1 {
		through = ", through " + text.List(views(members[1:], func(i int) string { return b.tasks[i].Origin }))
	}
	return b.tasks[members[0]].blame(fleet.Invalid.Errorf("after: this is a cycle: the task follows itself%s", through))
}

// ids numbers the tasks from first, and lists them as they were given.
func (b *batch) ids(first fleet.TaskID) []fleet.TaskID {
	ids := make([]fleet.TaskID, len(b.order))
	for rank, i := range b.order {
		ids[i] = first + fleet.TaskID(rank)
	}
	return ids
}

func (n NewTask) blame(err error) error {
	if n.Origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", n.Origin, err)
}
