package view

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/fleet"
)

// instruct fills in what a task is told and runs.
func (p *Particulars) instruct(t fleet.Task, prompt string) {
	p.Prompt, p.Notes = prompt, listed(t.Notes)
	p.Command, p.Env = listed(t.Spec.Agent.Command), Each(t.Spec.Variables, fleet.Variable.String)
	p.Setup, p.Checks, p.Teardown = Each(t.Spec.Setup, commandOf), Each(t.Spec.Checks, commandOf), Each(t.Spec.Teardown, commandOf)
	p.Masked = secret.HasMask(prompt) || slices.ContainsFunc(p.Checks, secret.HasMask)
	p.Services = Each(t.Spec.Services, serviceOf)
	p.Protect, p.Allow = listed(t.Spec.Protect), listed(t.Spec.Allow.Globs())
	p.Waive = Each(t.Spec.Waive, func(kind fleet.ConcernKind) string { return string(kind) })
}

// Unmask gives a task's prompt and commands their secrets back, for the worker who has claimed it.
func (v Reader) Unmask(ctx context.Context, d *Detail) error {
	if shown, _ := json.Marshal(d.Particulars); !secret.HasMask(string(shown)) { // What a view returns always has a form.
		return nil
	}
	t, err := v.state.Store.Task(ctx, d.ID)
	if err != nil {
		return err
	}
	prompt, err := v.state.Store.Prompt(ctx, d.ID)
	secrets := v.state.Store.Secrets
	d.instruct(secrets.OpenTask(t), secrets.Open(prompt))
	return err
}
