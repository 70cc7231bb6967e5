package patrol

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/opsdir"
	"github.com/midwatch/midwatch/internal/service"
)

// act applies the remedies that may run, the most urgent first.
func (p *patrol) act(ctx context.Context, items []*item) {
	for _, it := range items {
		if it.remedy == nil || ctx.Err() != nil {
			continue
		}
		switch why := it.remedy.withheld(p.ledger.Tries[it.key], p.now, p.limits); {
		case why != "":
			it.steps = append(it.steps, why)
			continue
		case p.dryRun:
			// The most urgent findings are a lack of memory or disk, and only trying shows whether enough can be freed.
			it.steps = append(it.steps, "would "+it.remedy.what)
			it.fixed = it.priority > fleet.P1
		default:
			p.apply(ctx, it)
		}
		if it.remedy.unconfirmed && it.Streak > 1 {
			it.fixed = false
		}
	}
}

func (p *patrol) apply(ctx context.Context, it *item) {
	r := it.remedy
	if r.maxTries > 0 || r.minGap > 0 { // The try is counted first, so that a crash cannot allow a try too many.
		p.ledger.Tries[it.key] = tries{p.ledger.Tries[it.key].Count + 1, p.now}
		if !p.saveLedger() {
			it.steps = append(it.steps, "left alone, as the attempt could not be counted")
			return
		}
	}
	ctx, cancel := within(ctx, max(p.limits.Timeout, p.config.Host.GitTimeout))
	defer cancel()
	did, fixed, err := r.apply(ctx, p.scene)
	if did != "" {
		it.steps = append(it.steps, did)
	}
	if err != nil {
		it.steps = append(it.steps, fmt.Sprintf("could not %s: %s", r.what, explain(err)))
	}
	it.fixed = fixed && err == nil
	it.stuck = err != nil
	p.recordAction(fmt.Sprintf("%s: %s", it.key, it.action()))
}

// escalate gives a gate to each finding that needs a person, and withdraws the
// gates of findings that are gone.
func (p *patrol) escalate(ctx context.Context, seen []observation, items []*item, ended []episode) {
	if ctx.Err() != nil { // The remedies have not had their chance.
		return
	}
	if !p.dryRun {
		p.withdraw(ctx, seen, ended)
	}
	// A gate is filed once for an episode, so the episode must be in the ledger on disk first. If the
	// ledger cannot be written, a gate that is still open is found by its key.
	saved := p.dryRun
	for _, it := range items {
		if it.Gate != 0 {
			p.follow(ctx, it)
		}
		switch {
		case it.Gate != 0 || !it.needsPerson(p.limits):
		case p.dryRun && it.remedy != nil && it.priority <= fleet.P1:
			it.steps = append(it.steps, "would open a gate, if that is not enough")
		case p.dryRun:
			it.steps = append(it.steps, "would open a gate")
		default:
			saved = saved || p.saveLedger()
			p.file(ctx, it)
		}
	}
	if len(p.filed) > 0 && len(p.config.Notify.On) > 0 {
		p.failed("start the daemon, which sends notifications", p.state.ReviveDaemon(ctx))
	}
}

// follow learns how a finding's gate stands, and forgets a gate that the store does not know as the finding's.
func (p *patrol) follow(ctx context.Context, it *item) {
	if p.state == nil {
		it.Gate = 0
		return
	}
	gate, err := p.state.Store.Gates().Get(ctx, it.Gate)
	switch {
	case fleet.NotFound.Of(err) || err == nil && gate.Finding.Key != p.filingKey(it.key):
		it.Gate = 0
	case !p.failed("read a gate", err):
		p.refer(it, gate)
	}
}

func (p *patrol) file(ctx context.Context, it *item) {
	why := "No rule can mend it."
	if it.remedy != nil {
		why = "The rules have not mended it: " + it.action() + "."
	}
	host := p.host
	question := fmt.Sprintf("%s: %s", it.priority, it.message)
	if it.key.ofFleet() {
		host = ""
	} else if host != "" {
		question = fmt.Sprintf("%s: on %s, %s", it.priority, host, it.message)
	}
	gate, err := openGate(ctx, p.state, fmt.Sprintf("%s-%x", it.Patrol, sha256.Sum256([]byte(it.key))), fleet.Gate{
		Question: p.safeLine(question), Why: p.safeLine(why), Options: []string{"acknowledge"},
		Finding: fleet.Filing{
			Key: p.filingKey(it.key), Priority: it.priority, Unblocks: p.safeLine(it.unblocks), Folder: p.result.Folder, Host: host,
		},
	})
	if !p.failed("file a finding", err) {
		p.refer(it, gate)
		p.filed = append(p.filed, opsdir.VaultItem(gate))
		p.recordAction(fmt.Sprintf("%s: opened gate %s", it.key, gate.ID))
	}
}

// filingKey is a key as a gate, and so the name of a vault item, may show it.
func (p *patrol) filingKey(k key) string { return p.redactor.redact(string(k)) }

// refer ties a finding to its gate, and brings the vault up to date.
func (p *patrol) refer(it *item, gate fleet.Gate) {
	if !p.dryRun {
		p.failed("mirror a gate in the vault", service.WriteVaultItem(gate))
	}
	step := fmt.Sprintf("waits at gate %s", gate.ID)
	it.Gate = gate.ID
	it.answered = !gate.Open()
	if it.answered {
		step = fmt.Sprintf("gate %s was answered by %s", gate.ID, gate.ResolvedBy)
	}
	it.steps = append(it.steps, step)
}

// withdraw goes by the store's open gates, and so also finds a gate that a crash kept out of the ledger.
func (p *patrol) withdraw(ctx context.Context, seen []observation, ended []episode) {
	holds := map[string]bool{}
	for k := range p.ledger.Episodes {
		holds[p.filingKey(k)] = true
	}
	open, err := unansweredGates(ctx, p.state)
	p.failed("read the gates", err)
	for _, gate := range open {
		k := gate.Finding.Key
		own := gate.Finding.Host == p.host
		if p.host != "" && key(k).ofFleet() { // Another host may be responsible for that check.
			own = slices.ContainsFunc(seen, func(o observation) bool { return o.check == key(k).check() })
		}
		if own && !holds[k] && p.ledger.Unknown[key(k).check()] == 0 &&
			!p.failed("withdraw a gate", withdrawGate(ctx, p.state, gate.ID)) {
			p.recordAction(fmt.Sprintf("withdrew gate %s, whose cause is gone: %s", gate.ID, text.Line(gate.Question, 200)))
		}
	}
	for _, e := range ended {
		if e.Gate == 0 {
			continue
		}
		if gate, err := p.state.Store.Gates().Get(ctx, e.Gate); err == nil {
			p.failed("mirror a gate in the vault", service.WriteVaultItem(gate))
		}
	}
}
