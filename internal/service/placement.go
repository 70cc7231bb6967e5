package service

import (
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/worktree"
)

// surveyFleet learns what placing some tasks needs of the store.
func (s *Service) surveyFleet(ctx context.Context, known *survey, tasks []NewTask) (err error) {
	if s.store.Shared() {
		host, err := s.Join(ctx)
		if err != nil {
			return err
		}
		known.host = host.Name
	} else if !slices.ContainsFunc(tasks, func(n NewTask) bool { return n.On != "" }) {
		return nil
	}
	if known.hosts, err = s.store.Hosts(ctx); err != nil || known.host == "" {
		return err
	}
	// What builds on work that is only in a checkout here must stay with it.
	earlier, seen := []fleet.Task{known.parent}, map[fleet.TaskID]bool{}
	for _, n := range tasks {
		for _, id := range n.After {
			if !seen[id] {
				t, _ := s.store.Task(ctx, id) // Adding says so, if there is none.
				seen[id], earlier = true, append(earlier, t)
			}
		}
	}
	for _, t := range earlier {
		if place := t.Spec.Place; place.Host == known.host && !place.InPlace && !place.Travels() {
			known.staying = append(known.staying, place.GitDir)
		}
	}
	return nil
}

// offered reports whether any host has a program.
func (s *survey) offered(program string) bool {
	return s.host != "" && slices.ContainsFunc(s.hosts, func(h fleet.Host) bool { return slices.Contains(h.Programs, program) })
}

// nameRemote has a task of a shared store name its repository by its remote.
func (p *plan) nameRemote(ctx context.Context) error {
	place := &p.spec.Place
	if place.Host = p.host; p.host == "" || place.GitDir == "" {
		return nil
	}
	place.Remote, _ = p.checkout.Shared(ctx)
	place.Stays = slices.Contains(p.staying, place.GitDir)
	return checkText("the remote's address", place.Remote)
}

// targetTip returns where a branch to land on stands: on the remote, if that is where the task lands.
func (p *plan) targetTip(ctx context.Context, branch string) (string, error) {
	if !p.spec.Place.Travels() {
		return p.checkout.BranchTip(ctx, branch)
	}
	return p.checkout.fetched.get(branch, func() (string, error) {
		_, remote := p.checkout.Shared(ctx)
		tip, err := p.checkout.Fetch(ctx, worktree.Remote{Address: remote}, branch, p.config.Host.GitTimeout)
		if err != nil {
			return "", fleet.Invalid.Errorf("cannot get %s from %s, where the task is to land: %w", branch, remote, err).Try("push that branch first")
		}
		return tip, nil
	})
}

// chooseHost keeps a task on this host if it needs what only this one has, and says where else it cannot go.
func (p *plan) chooseHost() error {
	place, t := p.spec.Place, fleet.Task{Spec: p.spec}
	switch here := slices.IndexFunc(p.hosts, func(h fleet.Host) bool { return h.Name == p.host }); {
	case p.host == "" || p.External:
	case p.spec.On != "" && t.Label() != p.spec.On:
		if p.spec.On != p.host && !slices.Contains(p.hosts[here].Labels, p.spec.On) {
			err := fleet.Invalid.Errorf("--on %s: the task's work cannot travel, so only this host can run it", p.spec.On)
			if place.Stays {
				return err.Try("merge the work that it builds on, which is not on the remote, and add it with no --after")
			}
			return err.Try("give the repository a remote named origin")
		}
	case p.spec.On != "" || place.InPlace:
	case place.Stays:
		p.note("the task builds on work that is not on the remote, so it runs only on this host")
	case !place.Travels():
		p.note("the repository has no remote, so the task runs only on this host")
	case len(p.spec.Copy) > 0 || p.uncommitted:
		p.spec.On = p.host
		p.note("the task needs files that only this checkout has, so it runs only on this host; --on overrules that")
	}
	for _, agent := range []*fleet.Agent{&p.spec.Agent, p.spec.Fallback, p.spec.Landing.Reviewer} {
		p.spec.Borrows = p.spec.Borrows || agent != nil && len(agent.Command) > 0 && slices.Contains(p.borrowed, agent.Command[0])
	}
	t.Spec = p.spec
	labelled := p.host == "" && slices.Contains(append(p.config.Host.Labels, p.config.Host.Name), p.spec.On) // Its daemon has yet to say so.
	if !p.External && !labelled && (p.host != "" || p.spec.On != "") && !slices.ContainsFunc(p.hosts, func(h fleet.Host) bool { return h.Fits(t) }) {
		p.note("%s, so the task waits for one; `midwatch hosts` lists them", rules.Unplaceable(t))
	}
	return nil
}

// offerBase puts the commit that a task starts from where every host can fetch it.
func (p *plan) offerBase(ctx context.Context, store string) error {
	place := p.spec.Place
	if !place.Travels() {
		return nil
	}
	_, remote := p.checkout.Shared(ctx)
	unpushed, err := p.checkout.offered.get(place.Base, func() (bool, error) {
		return p.checkout.Offer(ctx, remote, store, place.Base, p.config.Host.GitTimeout)
	})
	if err != nil {
		return fleet.Failure.Errorf("cannot push the commit that the task starts from to %s: %w", place.Remote, err).Try("hosts share work through that remote, so git must be able to push to it with no prompt")
	}
	if unpushed && p.parent.ID == 0 {
		p.note("the task starts from commits that are on no branch of %s; they were pushed there under a private ref", remote)
	}
	return nil
}

// mayFollow refuses a predecessor in the same project whose work the task could not get.
func mayFollow(t, predecessor fleet.Task) error {
	own, other := t.Spec.Place, predecessor.Spec.Place
	related := own.Project() == other.Project() && own.Remote != "" || own.GitDir == other.GitDir && own.Host == other.Host
	if own.InPlace || other.InPlace || !related || own.Repository() == other.Repository() {
		return nil
	}
	return fleet.Invalid.Errorf("the work of task %d is in %s, where this task cannot get it", predecessor.ID, other.Repository()).
		Try("merge it, and add the task from the result with no --after")
}
