package atelier

import "context"

// Tick checks the state once, and makes its repairs in one transaction. The request's id may be empty.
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
	first, err := earlierResult[Report](f, q)
	if err != nil {
		return Report{}, err
	}
	if first != nil {
		first.Changed = false
		first.Replayed = true
		return *first, nil
	}
	s, err := f.observe()
	if err != nil {
		return Report{}, err
	}
	report, writes := s.decideTick()
	report.RequestID = nullable(q.id)
	return report, commitWithReceipt(f, q, transaction{writes: writes, message: report.summary()}, report)
}
