package daemon

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
)

// presence is what the daemon has last said of its host, and when.
type presence struct {
	fleet.Presence
	at time.Time
}

// join opens the store and registers the host. On an error it leaves nothing open.
func (d *daemon) join(ctx context.Context) (err error) {
	var host fleet.Host
	for named := false; !named; { // Its connections bear the host's name, which joining may give it.
		d.host = d.home.Host()
		if d.store, err = state.OpenStore(ctx, d.home, d.Env); err != nil {
			return err
		}
		host, err = d.acting(d.Env).State.Hosts().Join(ctx)
		if named = host.Name == d.host || !d.store.Shared(); err != nil || !named {
			_ = d.store.Close()
		}
		if d.host = host.Name; err != nil {
			return err
		}
	}
	if d.store.Shared() {
		if err = home.WriteEnv(d.home.HostEnv(), d.hostEnv()); err == nil {
			d.lease, err = d.takeLease(ctx, host)
		}
	}
	if err == nil {
		err = d.say(ctx, d.observePresence(ctx))
	}
	if err != nil {
		d.lease.close()
		_ = d.store.Close()
	}
	return err
}

// leave tells the other hosts not to wait for this one. Its lease runs on, for the runs that do.
func (d *daemon) leave(ctx context.Context) {
	if d.lease.held() && d.lease != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWord)
		defer cancel()
		d.presence.Serving, d.presence.Hold, d.presence.Trouble = false, "", ""
		d.failed(ctx, "say that it leaves", d.say(ctx, d.presence.Presence))
		if live, err := d.store.LiveOn(ctx, d.host); err == nil && len(live) == 0 {
			_ = os.Remove(d.home.HostEnv())
		}
	}
	d.lease.close()
	_ = d.store.Close()
}

// announce keeps the host's record up to date, and returns the time until it should again.
func (d *daemon) announce(ctx context.Context) time.Duration {
	if rest := shortWait - time.Since(d.presence.at); rest > 0 {
		if d.store.Shared() && (d.presence.Hold != d.self.Hold || d.presence.Trouble != d.self.Trouble) {
			return rest
		}
	} else if d.lease.held() {
		d.failed(ctx, "say how the host stands", d.say(ctx, d.observePresence(ctx)))
	}
	return home.TickInterval
}

func (d *daemon) say(ctx context.Context, p fleet.Presence) error {
	offers := !slices.Equal(p.Programs, d.presence.Programs) || !slices.Equal(p.Labels, d.presence.Labels)
	d.presence = presence{p, time.Now()}
	err := d.store.Update(ctx, func(r store.Reader) (fleet.Change, error) {
		host, err := r.Host(ctx, d.host)
		return rules.Announce(d.moment(), host, p), err
	})
	if offers { // It may take tasks now that it could not.
		d.home.Wake()
	}
	return err
}

func (d *daemon) observePresence(ctx context.Context) fleet.Presence {
	settings := d.settings.get()
	p := fleet.Presence{Serving: true, Labels: settings.Host.Labels, Channels: settings.Notify.On}
	installed := func(program string) bool {
		_, err := d.Env.LookPath(program, "/")
		return err == nil || program == fleet.Self
	}
	for _, name := range settings.AgentNames() {
		if agent, err := settings.Agent(name); err == nil && installed(agent.Command[0]) {
			p.Agents, p.Programs = append(p.Agents, name), append(p.Programs, agent.Command[0])
		}
	}
	if d.store.Shared() { // The only host's readers have its daemon's own word for the rest.
		needed, _ := d.store.Programs(ctx) // The next time will do.
		p.Programs = append(p.Programs, slices.DeleteFunc(slices.Concat(needed, d.presence.Programs), func(program string) bool { return !installed(program) })...)
		p.Hold, p.Trouble = d.self.Hold, d.self.Trouble
	}
	p.Programs = slices.Compact(slices.Sorted(slices.Values(p.Programs)))
	return p
}

func (d *daemon) site() rules.Site {
	return rules.Site{Host: d.host, Term: d.lease.term(), Worktrees: d.home.Worktree("")}
}

// alone does work that only one host at a time may do, unless another is at it.
func (d *daemon) alone(ctx context.Context, name string, work func(context.Context) error) error {
	held, release, ok := d.lease.session().Lock(ctx, name)
	if !ok {
		return nil
	}
	defer release()
	return work(held)
}

// duties are locks that a host keeps for as long as it can, so that one host does
// all of a job that is repeated. They belong to one goroutine.
type duties map[string]duty

type duty struct {
	ctx     context.Context
	release func()
}

// hold returns a context that lasts while this host has a duty, or nil if another has it.
func (all duties) hold(ctx context.Context, session *store.Session, name string) context.Context {
	if have, ok := all[name]; ok && have.ctx.Err() == nil {
		return have.ctx
	}
	all.drop(func(other string) bool { return other == name })
	held, release, ok := session.Lock(ctx, name)
	if ok {
		all[name] = duty{held, release}
	}
	return held
}

func (all duties) drop(which func(name string) bool) {
	for name, have := range all {
		if which(name) {
			have.release()
			delete(all, name)
		}
	}
}
