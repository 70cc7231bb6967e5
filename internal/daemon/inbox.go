package daemon

import (
	"context"
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/report"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
)

// ingest moves the step's reports from its inbox into the store, and returns
// the last heartbeat among them, or nil. A letter goes only after its commit,
// and the store knows its receipt, so a crash neither loses nor repeats one.
func (s *step) ingest(ctx context.Context) (beat *fleet.Status, err error) {
	names, err := s.folder.Letters()
	if err != nil || len(names) == 0 {
		return nil, err
	}
	defer s.home.Wake() // For the couriers and the ops folder.
	for _, name := range names {
		r, err := s.open(name)
		if fleet.Invalid.Of(err) {
			warning := fmt.Sprintf("%s in its inbox is no valid report: %s", text.Line(name, 80), text.Line(err.Error(), 200))
			err = s.record(ctx, func(j *rules.Journal) { j.Warn(warning) })
		} else if err == nil {
			s.failed(ctx, "remember a lesson", state.ProjectMemory(s.home, s.task).Learn(ctx, r))
			err = s.receive(ctx, r)
		}
		if err != nil {
			return nil, err
		}
		if s.folder.Discard(name); r.Status.Keyword == fleet.StatusRunning {
			beat = &r.Status
		}
	}
	return beat, s.refresh(ctx)
}

// open reads a letter. An agent can write to its inbox by hand, so it is checked
// again, and has no say in whose it is.
func (s *step) open(name string) (fleet.Report, error) {
	letter, err := s.folder.Letter(name)
	if err != nil {
		return fleet.Report{}, err
	}
	letter.Report.Reporter = s.task.ReporterOf(s.run)
	r, err := report.Check(letter.Report)
	if err != nil {
		return fleet.Report{}, err
	}
	r.Run, r.Receipt = s.id, s.id.String()+" "+text.Line(letter.ID, 400)
	return r, nil
}

func (s *step) receive(ctx context.Context, r fleet.Report) error {
	return s.store.Update(ctx, func(from store.Reader) (fleet.Change, error) {
		if taken, err := from.Received(ctx, r.Receipt); taken || err != nil {
			return fleet.Change{}, err
		}
		m := s.moment()
		m.Actor = fleet.Actor{Kind: fleet.ByRun, Run: s.id}
		return state.Accept(ctx, from, m, r)
	})
}
