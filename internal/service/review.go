package service

import (
	"cmp"
	"context"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/view"
)

// Review carries out a person's decision about the finished work of tasks.
func (s *Service) Review(ctx context.Context, asked request.Review) (done Advised, err error) {
	if err := cmp.Or(s.State.MayGovern("review a task"), asked.Check()); err != nil {
		return done, err
	}
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return done, err
	}
	defer s.forgetEnv(ctx, env)
	land := request.Land{Landing: request.Landing{Into: asked.Into, Squash: asked.Squash}, Accept: asked.Accept}
	r := reviewer{service: s, asked: asked, env: env, plans: map[fleet.TaskID]reviewPlan{}}
	if r.queuer, err = newQueuer(ctx, s, land, env); err != nil {
		return done, err
	}
	advice := adviceOf{}
	done.Selected, err = each(ctx, s, bulk{
		of: asked.Of, key: asked.Key(), passesOver: func(t fleet.Task) bool { return !t.Unreviewed() },
		prepare: func(t fleet.Task) error { return r.prepare(ctx, t) },
		decide: func(_ store.Reader, d fleet.Dossier) (fleet.Change, error) {
			if asked.Decision == fleet.DecideReject {
				advice[d.Task.ID] = rules.RejectionAdvice(d)
			}
			for _, landing := range r.plans[d.Task.ID].landings {
				advice[d.Task.ID] = rules.LandingAdvice(landing.Task)
			}
			return r.decide(d)
		},
	})
	done.Advice = advice.list(done.IDs)
	return done, err
}

// reviewer carries out one decision.
type reviewer struct {
	service *Service
	asked   request.Review
	env     string
	queuer  queuer
	plans   map[fleet.TaskID]reviewPlan
}

// reviewPlan is what git and the settings say about a task, as it was at some revision.
type reviewPlan struct {
	rev      fleet.Revision
	head     string              // the task's recorded commit
	tip      string              // of its branch, if the decision depends on that
	landings []rules.LandRequest // none if it has landed already
	spec     fleet.Spec          // with its pull request
}

func (r reviewer) prepare(ctx context.Context, t fleet.Task) (err error) {
	s := r.service.State
	p := reviewPlan{rev: t.Rev, head: t.Work.Head}
	if r.asked.Commit != "" || r.asked.Decision == fleet.DecidePull {
		p.tip = worktree.CommitToReview(ctx, s.Tree(t))
	}
	if err := rules.MayDecide(s.Actor, fleet.Dossier{Task: t}, r.asked.Commit, p.tip); err != nil {
		return err
	}
	switch decision := r.asked.Decision; {
	case decision == fleet.DecideReply:
		err = prepareRerun(ctx, s, t, true)
	case decision == fleet.DecidePull:
		p.spec, err = plan.Proposed(ctx, s, t)
	case decision == fleet.DecideLand && t.State == fleet.TaskDone:
		p.landings, _, err = r.queuer.measured(ctx, s.Store.Reader, []fleet.TaskID{t.ID})
	case decision == fleet.DecideLand && r.queuer.asked.Asked():
		err = fleet.Conflict.Errorf("task %d is on its way to land already, so it takes no --into or --squash", t.ID)
	}
	r.plans[t.ID] = p
	return err
}

func (r reviewer) decide(d fleet.Dossier) (fleet.Change, error) {
	m, p := r.service.State.Moment(), r.plans[d.Task.ID]
	if d.Task.Work.Head != p.head { // A run has ended since.
		p.tip = d.Task.Work.Head
	}
	if err := rules.MayDecide(m.Actor, d, r.asked.Commit, p.tip); err != nil {
		return fleet.Change{}, err
	}
	switch decision := r.asked.Decision; {
	case decision == fleet.DecideAccept:
		return rules.Rule(m, d, fleet.RulingAccepted, r.asked.Text)
	case decision == fleet.DecideReject:
		return rules.Rule(m, d, fleet.RulingRejected, r.asked.Text)
	case decision == fleet.DecideReply:
		comments := view.Each(r.asked.Comments, func(c request.Comment) prompt.Comment { return prompt.Comment(c) })
		return rules.Reply(m, revived(d, r.env), prompt.Review(r.asked.Text, comments))
	case p.rev != d.Task.Rev:
		return fleet.Change{}, fleet.Conflict.Errorf("task %d has changed just now", d.Task.ID).Try("try again")
	case decision == fleet.DecidePull:
		return rules.Propose(m, d, p.tip, p.spec, r.env)
	case d.Task.State == fleet.TaskBlocked:
		return rules.Approve(m, d, p.tip, r.asked.Accept)
	}
	for i := range p.landings {
		p.landings[i].Read = p.tip
	}
	return rules.Land(m, p.landings)
}
