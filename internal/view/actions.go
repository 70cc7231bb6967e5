package view

import (
	"context"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Actions is what a person can do with a task now, besides reviewing its work.
type Actions struct {
	Items []rules.Order `json:"items" doc:"pause, resume, resume_fleet, cancel, reply, retry, rollback, hand_over, edit, undo, clean"`
}

// Actions asks the rules which operations they would take.
func (v Reader) Actions(ctx context.Context, id fleet.TaskID) (a Actions, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		dossier, err := v.state.Dossier(ctx, r, id)
		if err == nil {
			a.Items = listed(rules.OrdersFor(v.state.Moment(), dossier))
		}
		return err
	})
	return a, err
}
