package atelier

import "context"

// Tick sweeps the state once, in one transaction. The request's id may be empty.
func (r Repo) Tick(ctx context.Context, requestID string) (Report, error) {
	q, err := newRequest(requestID, "tick", nil)
	if err != nil {
		return Report{}, err
	}
	f, err := r.open(ctx, StateFilesMissing)
	if err != nil {
		return Report{}, err
	}
	defer f.close()
	repaired, err := f.replay()
	if err != nil {
		return Report{}, err
	}
	report, err := f.tick(q)
	report.Repaired = repaired
	return report, err
}

func (f *folder) tick(q request) (Report, error) {
	if first, err := recall[Report](f, q); err != nil {
		return Report{}, err
	} else if first != nil {
		first.Changed, first.Replayed = false, true
		return *first, nil
	}
	s, err := f.observe()
	if err != nil {
		return Report{}, err
	}
	report, writes := s.sweep()
	report.RequestID = nullable(q.id)
	return report, answer(f, q, transaction{writes: writes, message: report.summary()}, report)
}
