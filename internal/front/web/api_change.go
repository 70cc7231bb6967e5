package web

import (
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/patch"
	"github.com/midwatch/midwatch/internal/view"
)

// How much of a patch one answer colours. So the first screen waits hardly longer for a larger change.
const (
	colouredFirst = 24 * units.KiB
	colouredLater = 96 * units.KiB
)

type changeQuery struct {
	view.Reading
	From int `json:"from,omitempty" doc:"the first file whose lines are wanted, counted from 0"`
}

type changeWithLines struct {
	view.Change
	Lines []fileLines `json:"lines" doc:"of the file from, and of some after it that are not folded; ask again for others"`
	Cargo *view.Cargo `json:"cargo,omitempty" doc:"how a landing would differ from the change, if at all; only with from 0"`
}

type fileLines struct {
	File  int          `json:"file" doc:"its place among the files"`
	Hunks []patch.Hunk `json:"hunks"`
}

func getChange(c call, id fleet.TaskID, in changeQuery) (changeWithLines, error) {
	change, err := c.view.Change(c.ctx, id, in.Reading)
	answer := changeWithLines{Change: change, Lines: []fileLines{}}
	left := int(colouredLater)
	if err == nil && in.From == 0 {
		left = int(colouredFirst)
		answer.Cargo, err = c.view.Cargo(c.ctx, id)
	}
	for i := in.From; i < len(change.Files) && err == nil; i++ {
		f := change.Files[i]
		if i > in.From && f.Fold != "" {
			continue
		}
		if i > in.From && (f.Size() > left || in.WholeFiles) {
			break
		}
		left -= f.Size()
		lines := fileLines{File: i}
		lines.Hunks, err = f.Hunks()
		answer.Lines = append(answer.Lines, lines)
	}
	return answer, err
}
