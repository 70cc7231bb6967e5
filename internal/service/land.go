package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// Landing is what a user asks for finished work.
type Landing struct {
	Into   string
	Squash bool
	Review []string // an agent, Human, or both
}

// Human is the reviewer who is a person.
const Human = "human"

func (l Landing) asked() bool { return l.Into != "" || l.Squash || len(l.Review) > 0 }

// resolve finds the reviewer. root is the top of the task's checkout.
func (l Landing) resolve(known *survey, c *config.Config, root string) (fleet.Landing, error) {
	resolved := fleet.Landing{Into: strings.TrimPrefix(l.Into, "refs/heads/"), Squash: l.Squash}
	if l.Squash && l.Into == "" {
		return resolved, fleet.Invalid.Errorf("--squash needs --into")
	}
	for _, name := range l.Review {
		if name == Human {
			resolved.Human = true
			continue
		}
		if resolved.Reviewer != nil {
			return resolved, fleet.Invalid.Errorf("--review takes one agent, and %s", Human)
		}
		agent, err := known.agent(c, name)
		if err != nil {
			return resolved, fmt.Errorf("--review: %w", err)
		}
		if agent, err = known.pinProgram(agent, root); err != nil {
			return resolved, fmt.Errorf("--review: %w", err)
		}
		resolved.Reviewer = &agent
	}
	return resolved, nil
}

// chooseTarget starts a task that is to land from its target, so that it brings
// none of another branch's commits along.
func (p *plan) chooseTarget(ctx context.Context, by fleet.Actor) (err error) {
	place := &p.spec.Place
	switch {
	case !p.Landing.asked():
		return nil
	case place.InPlace:
		return fleet.Invalid.Errorf("--into and --review need a branch, and a task in place has none")
	case by.Kind == fleet.ByRun:
		return rules.MayGovern(by, "have a task landed or reviewed")
	}
	if p.spec.Landing, err = p.Landing.resolve(p.survey, p.config, p.checkout.Root); err != nil || p.Landing.Into == "" {
		return err
	}
	into := p.spec.Landing.Into
	tip, err := p.targetTip(ctx, into)
	if err == nil && !place.Pinned {
		if tip != place.Base {
			p.note("the task starts from %s, where it will land, and not from what you have checked out", into)
		}
		place.Base, place.Branch = tip, into
	}
	return err
}

// Land queues done tasks for their targets, all or none. It returns those that have landed there before.
func (s *Service) Land(ctx context.Context, ids []fleet.TaskID, l Landing, requestID string) (before []fleet.TaskID, err error) {
	if err := rules.MayGovern(s.Actor, "land a task"); err != nil {
		return nil, err
	}
	env, err := s.saveEnv()
	if err != nil {
		return nil, err
	}
	defer ForgetEnv(ctx, s.store.Reader, s.Home, env)
	known, q := &survey{env: s.env}, newRequest(requestID, "land", struct {
		IDs []fleet.TaskID
		Landing
	}{ids, l})
	return once(ctx, s, q, func(r store.Reader) (change fleet.Change, before []fleet.TaskID, err error) {
		dossiers, err := s.dossiers(ctx, r, distinct(ids))
		if err != nil {
			return change, nil, err
		}
		var requests []rules.LandRequest
		for _, d := range dossiers {
			landing, err := s.landingOf(ctx, known, d, l)
			switch d.Task.Env = env; {
			case err != nil:
				return change, nil, err
			case s.tree(d.Task).Landed(ctx, landing.Into):
				before = append(before, d.Task.ID)
			default:
				requests = append(requests, rules.LandRequest{Dossier: d, Landing: landing})
			}
		}
		change, err = rules.Land(s.moment(), requests)
		return change, before, err
	})
}

func (s *Service) landingOf(ctx context.Context, known *survey, d fleet.Dossier, l Landing) (landing fleet.Landing, err error) {
	t := d.Task
	if err := rules.MayLand(d); err != nil {
		return landing, err
	}
	if l.Into = cmp.Or(l.Into, t.Spec.Landing.Into, t.Spec.Place.Branch); l.Into == "" {
		return landing, fleet.Invalid.Errorf("task %d was not added on a branch, so it has no target", t.ID).Try("name one with --into")
	}
	settings, err := known.settings(t.Spec.Place.Root, nil)
	if err == nil {
		landing, err = l.resolve(known, settings, t.Spec.Place.Root)
	}
	if err == nil {
		_, err = s.tree(t).BranchTip(ctx, landing.Into)
	}
	if err == nil && landing.Into == t.Work.Branch {
		err = fleet.Invalid.Errorf("task %d cannot land on its own branch", t.ID)
	}
	return landing, err
}
