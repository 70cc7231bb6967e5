package plan

import (
	"context"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// This file decides on which hosts a task can run.

// surveyFor begins the survey for some tasks with what placing them needs of the store.
func surveyFor(ctx context.Context, s *state.State, tasks []task) (known *survey, err error) {
	known = newSurvey(s)
	if s.Actor.Kind == fleet.ByRun {
		if known.parent, err = s.Store.Task(ctx, s.Actor.Run.Task); err != nil {
			return nil, err
		}
		known.parent = s.Store.Secrets.OpenTask(known.parent) // Its agent is compared with the profiles as they are written.
	}
	if known.host, err = s.Hosts().Name(ctx); err != nil {
		return nil, err
	}
	if known.host == "" && !slices.ContainsFunc(tasks, func(t task) bool { return t.asked.On != "" }) {
		return known, nil
	}
	if known.hosts, err = s.Store.Hosts().All(ctx); err != nil || known.host == "" {
		return known, err
	}
	// A task that builds on work which is only in a checkout here must stay on this host too.
	earlier := []fleet.Task{known.parent}
	seen := map[fleet.TaskID]bool{}
	for _, t := range tasks {
		for _, id := range t.asked.After {
			if !seen[id] {
				seen[id] = true
				predecessor, _ := s.Store.Task(ctx, id) // Enqueue reports a predecessor that does not exist.
				earlier = append(earlier, predecessor)
			}
		}
	}
	for _, t := range earlier {
		if place := t.Spec.Place; place.Host == known.host && !place.InPlace && !place.Travels() {
			known.staying = append(known.staying, place.GitDir)
		}
	}
	return known, nil
}

// onAnyHost reports whether any host of a shared store has a program.
func (s *survey) onAnyHost(program string) bool {
	return s.host != "" && slices.ContainsFunc(s.hosts, func(h fleet.Host) bool { return slices.Contains(h.Programs, program) })
}

// nameRemote has a task of a shared store name its repository by its remote.
func (d *draft) nameRemote(ctx context.Context) error {
	place := &d.spec.Place
	place.Host = d.survey.host
	if place.Host == "" || place.GitDir == "" {
		return nil
	}
	place.Remote, _ = d.checkout.Shared(ctx)
	place.Stays = slices.Contains(d.survey.staying, place.GitDir)
	if place.Travels() {
		place.Excludes = d.checkout.Excludes(ctx)
	}
	if len(place.Excludes) > maxExcludes {
		return fleet.Invalid.Errorf("git's files of excludes have over %s of patterns, which is more than a task can take to other hosts",
			units.Size(maxExcludes)).Try("move some to a .gitignore, and commit that")
	}
	return request.CheckText("the remote's address", place.Remote)
}

// maxExcludes bounds what every task of a shared store stores of .git/info/exclude and the user's global excludes.
const maxExcludes = 256 << 10

// chooseHost keeps a task on this host if it needs what only this host has, and notes if no host can run it.
func (d *draft) chooseHost(ctx context.Context) error {
	here := d.survey.host
	if here != "" && !d.asked.External {
		if err := d.restrictToHere(ctx); err != nil {
			return err
		}
	}
	d.noteBorrowed()
	if d.asked.External || here == "" && d.spec.On == "" {
		return nil
	}
	// The only host's daemon may have yet to record the name and labels that its settings give it.
	if host := d.config.Host; here == "" && (d.spec.On == host.Name || slices.Contains(host.Labels, d.spec.On)) {
		return nil
	}
	t := fleet.Task{Spec: d.spec}
	if !slices.ContainsFunc(d.survey.hosts, func(h fleet.Host) bool { return h.Fits(t) }) {
		d.note("%s, so the task waits for one; `midwatch hosts` lists them", rules.WhyNoHost(t))
	}
	return nil
}

// noteBorrowed records whether the task has an agent that only other hosts have.
func (d *draft) noteBorrowed() {
	for _, agent := range d.spec.Agents() {
		if len(agent.Command) > 0 && slices.Contains(d.survey.borrowed, agent.Command[0]) {
			d.spec.AgentElsewhere = true
		}
	}
}

// restrictToHere deals with a task of a shared store whose work or files cannot go to other hosts.
func (d *draft) restrictToHere(ctx context.Context) error {
	here, on, place := d.survey.host, d.spec.On, d.spec.Place
	switch {
	case on != "" && fleet.Task{Spec: d.spec}.Label() != on:
		labelled := func(h fleet.Host) bool { return h.Name == here && slices.Contains(h.Labels, on) }
		if on == here || slices.ContainsFunc(d.survey.hosts, labelled) {
			return nil
		}
		err := fleet.Invalid.Errorf("--on %s: the task's work cannot travel, so only this host can run it", on)
		if place.Stays {
			return err.Try("merge the work that it builds on, which is not on the remote, and add it with no --after")
		}
		return err.Try("give the repository a remote named origin")
	case on != "" || place.InPlace:
	case place.Stays:
		d.note("the task builds on work that is not on the remote, so it runs only on this host")
	case !place.Travels():
		d.note("the repository has no remote, so the task runs only on this host")
	case len(d.spec.Copy) > 0 || d.uncommitted:
		d.spec.On = here
		d.note("the task needs files that only this checkout has, so it runs only on this host; --on overrules that")
	case len(d.checkout.Filters(ctx, place.Base)) > 0:
		d.spec.On = here
		d.note("the task needs the git filter %s, which other hosts may lack, so it runs only on this host; --on overrules that",
			text.List(d.checkout.Filters(ctx, place.Base)))
	}
	return nil
}

// keepBase keeps the commit that a task starts from, however long the task waits. If the task travels, that
// is where every host can fetch it.
func (d *draft) keepBase(ctx context.Context) error {
	place := d.spec.Place
	if place.InPlace {
		return nil
	}
	if !place.Travels() {
		_, err := d.checkout.pinned.get(place.Base, func() (struct{}, error) {
			return struct{}{}, d.checkout.git.PinBase(ctx, d.survey.storeID, place.Base)
		})
		return err
	}
	_, remote := d.checkout.Shared(ctx)
	unpushed, err := d.checkout.pushed.get(place.Base, func() (bool, error) {
		return d.checkout.git.PushBase(ctx, remote, d.survey.storeID, place.Base, d.config.Host.GitTimeout)
	})
	if err != nil {
		return fleet.Failure.Errorf("cannot push the commit that the task starts from to %s: %w", place.Remote, err).
			Try("hosts share work through that remote, so git must be able to push to it with no prompt")
	}
	if unpushed && d.survey.parent.ID == 0 {
		d.note("the task starts from commits that are on no branch of %s; they were pushed there under a private ref", remote)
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
