package service

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// EditionOf returns a gate's edition, as this host sees it.
func EditionOf(ctx context.Context, s *state.State, gate fleet.Gate, held []fleet.Task) fleet.Edition {
	return rules.EditionOf(gate, held, tipAtGate(ctx, s, gate, held))
}

// tipAtGate returns the commit that approving a gate would land, if its branch is on this host. The records would not
// show a commit that was added to the branch by hand.
func tipAtGate(ctx context.Context, s *state.State, gate fleet.Gate, held []fleet.Task) string {
	if gate.Kind == fleet.GateQuestion || len(held) != 1 || !s.HasWorkOf(held[0]) {
		return ""
	}
	tip, err := s.Tree(held[0]).PeekTip(ctx)
	if err != nil {
		return "unreadable" // It matches no commit, and still lets a task whose repository has gone be cancelled.
	}
	return tip
}

// IssueBallot stores a ballot for a channel's message about a gate, and returns it with a token for each option.
func IssueBallot(ctx context.Context, s *state.State, channel string, gate fleet.Gate, e fleet.Edition) (fleet.Ballot, []string, error) {
	ballot := fleet.Ballot{ID: rand.Text(), Gate: gate.ID, Channel: channel, Edition: e}
	var tokens []string
	for range gate.Options {
		tokens = append(tokens, ballot.AddButton(rand.Text()))
	}
	err := s.Apply(ctx, request.Key{}, func(store.Reader) (fleet.Change, error) {
		return fleet.Change{At: s.Store.Now(), Actor: s.Actor, Ballots: []fleet.Ballot{ballot}}, nil
	})
	return ballot, tokens, err
}

// PressButton carries out the press of a button, and returns what to tell whoever pressed it, if anything. The same press
// again changes nothing. The error is NotFound if the token is of no ballot.
func PressButton(ctx context.Context, daemon *state.State, press fleet.Press) (reply string, err error) {
	ballot, found, err := daemon.Store.Ballots().Get(ctx, press.Ballot())
	switch {
	case err != nil:
		return "", err
	case !found:
		return "", fleet.NotFound.Errorf("there is no such button")
	case !rules.Heeds(ballot, press):
		return "", nil
	}
	s := daemon.As(fleet.Actor{Kind: fleet.ByPerson, Name: press.Who}) // The token has shown that.
	p := rules.Pressing{Press: press, Ballot: ballot}
	p.OtherChannels = slices.DeleteFunc(config.Channels(), func(name string) bool { return name == ballot.Channel })
	if err := observeForPress(ctx, s, &p); err != nil {
		return "", err
	}
	apply := func(r store.Reader, gate fleet.Gate, held []fleet.Dossier) (change fleet.Change, err error) {
		p.Gate, p.Held = gate, held
		p.Ballot, _, err = r.Ballots().Get(ctx, ballot.ID)
		change, reply = rules.PressButton(s.Moment(), p)
		return change, err
	}
	_, err = decideGate(ctx, New(s), ballot.Gate, request.Key{}, apply)
	return reply, err
}

// observeForPress does what takes git, before the press's transaction.
func observeForPress(ctx context.Context, s *state.State, p *rules.Pressing) error {
	gate, err := s.Store.Gates().Get(ctx, p.Ballot.Gate)
	if err != nil || rules.Spent(p.Ballot, gate) {
		return err
	}
	if p.Ballot.Choice(p.Press.Token) != slices.Index(gate.Options, fleet.OptionCancel) {
		p.Obstacle = s.Hosts().SaveEditsAtGate(ctx, gate.ID)
		if p.Obstacle != nil && !fleet.Conflict.Of(p.Obstacle) {
			return p.Obstacle
		}
	}
	held, err := s.Store.TasksByID(ctx, gate.Tasks)
	p.Tip = tipAtGate(ctx, s, gate, held)
	return err
}
