package jobs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/testkit/ntfytest"
)

// desk is a host with no daemon, whose jobs a test runs one at a time.
type desk struct {
	*testing.T
	host *host.Local
	load Load
	ada  *service.Service
}

func newDesk(t *testing.T, settings ...string) *desk {
	h := newHost(t, append(settings, "MIDWATCH_HOST_AUTOSTART=false")...)
	return &desk{T: t, host: h, ada: service.New(daemonState(h).As(fleet.Actor{Kind: fleet.ByPerson, Name: "ada"}))}
}

func deskWithNtfy(t *testing.T, settings ...string) (*desk, *ntfytest.Server) {
	server := ntfytest.New(t)
	return newDesk(t, append(settings,
		"MIDWATCH_NOTIFY_NTFY_URL_ENV=TOPIC", "MIDWATCH_NOTIFY_NTFY_BUTTONS=true", "TOPIC="+server.URL+"/night")...), server
}

func (d *desk) run(job Job) Pace {
	d.Helper()
	pace, err := job.RunOnce(d.Context())
	must(d.T, err)
	return pace
}

// ask opens a gate whose recommendation is "yes", and delivers its message.
func (d *desk) ask() {
	_, err := d.ada.OpenGate(d.Context(), request.NewGate{Question: "Go on?", Options: []string{"yes", "no"}, Recommendation: "yes"})
	must(d.T, err)
	d.run(&courier{host: d.host, load: &d.load, channel: config.ChannelNtfy})
}

func (d *desk) answer(id fleet.GateID) string {
	gate, err := d.host.Store.Gates().Get(d.Context(), id)
	must(d.T, err)
	return gate.Answer
}

// listen runs a new daemon's listener until the topic has some number of messages.
func (d *desk) listen(server *ntfytest.Server, messages int) {
	ctx, stop := context.WithCancel(d.Context())
	var listening sync.WaitGroup
	listener := &answerListener{host: d.host, stay: stay{load: new(Load)}, channel: config.ChannelNtfy}
	listening.Go(func() { _, _ = listener.RunOnce(ctx) })
	server.Await(func() bool { return len(server.Messages("night")) >= messages })
	stop()
	listening.Wait()
}

func TestAnswersThatCameWithNoDaemonAreHeardOnce(t *testing.T) {
	d, server := deskWithNtfy(t)
	d.ask()
	d.ask()
	first, second := server.Messages("night")[0].Actions, server.Messages("night")[1].Actions
	server.Press(first[1])
	server.Press(first[0])
	d.listen(server, 3)
	expect.Equal(t, "the answers", []string{d.answer(1), d.answer(2)}, []string{"no", ""})
	expect.Mentions(t, "the reply", server.Messages("night")[2].Message, `Gate g1 was answered "no" by a button in ntfy.`)

	server.Press(second[0])
	server.Press(second[0])
	d.listen(server, 4)
	expect.Mentions(t, "the next daemon's first reply", server.Messages("night")[3].Message, `Gate g2 was answered "yes"`)
}

func TestTheStoreHoldsNoToken(t *testing.T) {
	d, server := deskWithNtfy(t)
	d.ask()
	database, _ := os.ReadFile(d.host.Home.Database())
	journal, _ := os.ReadFile(d.host.Home.Database() + "-wal")
	stored := string(database) + string(journal)
	ballot, secret, _ := strings.Cut(server.Messages("night")[0].Actions[0].Body, ".")
	expect.Equal(t, "it has the ballot", strings.Contains(stored, ballot), true)
	expect.Equal(t, "it has the secret", strings.Contains(stored, secret), false)
}

// busyLease is that of a host while another has every lock.
type busyLease struct{ host.SoleLease }

func (busyLease) Lock(context.Context, string) (context.Context, func(), bool) {
	return nil, nil, false
}

func TestAListenerConnectsOnlyWhileItIsTheOneThatAnAnswerNeeds(t *testing.T) {
	d, server := deskWithNtfy(t)
	// A run of it that connected would not return.
	listener := &answerListener{host: d.host, stay: stay{load: &d.load}, channel: config.ChannelNtfy}
	d.run(listener)
	expect.Equal(t, "jobs that keep the daemon, with no gate", d.load.Stays.Load(), 0)

	d.ask()
	d.host.Lease = busyLease{}
	expect.Equal(t, "the pace while another host listens", d.run(listener), after(buttonsRest))
	expect.Equal(t, "jobs that keep the daemon", d.load.Stays.Load(), 1)
	d.host.Lease = host.SoleLease{}

	_, err := d.ada.ResolveGate(t.Context(), request.Answer{Gate: "g1", Option: "no"})
	must(t, err)
	d.run(buttonRetirer{d.host, config.ChannelNtfy})
	d.run(buttonRetirer{d.host, config.ChannelNtfy})
	sent := server.Messages("night")
	expect.Equal(t, "messages", len(sent), 2)
	expect.Equal(t, "what the second replaces", sent[1].Sequence, sent[0].Sequence)
	expect.Equal(t, "its words", sent[1].Message, "Gate g1 was answered \"no\" by ada.\nGo on?")

	server.Press(sent[0].Actions[0])
	d.listen(server, 3)
	expect.Mentions(t, "the reply to a late answer", server.Messages("night")[2].Message, "this answer changed nothing")

	ballot := fleet.Press{Token: sent[0].Actions[0].Body}.Ballot()
	must(t, editBallot(t.Context(), d.host, ballot, func(b *fleet.Ballot) { b.RetiredAt = b.RetiredAt.Add(-lateAnswers) }))
	d.run(listener)
	expect.Equal(t, "jobs that keep the daemon, in the end", d.load.Stays.Load(), 0)
}

func TestAGateIsStillToldIfItsButtonsWouldBeExposed(t *testing.T) {
	d, server := deskWithNtfy(t)
	must(t, os.WriteFile(filepath.Join(d.host.Env.Get("HOME"), ".zshrc"), []byte("export TOPIC="+d.host.Env.Get("TOPIC")), 0o600))
	d.ask()
	expect.Equal(t, "buttons", len(server.Messages("night")[0].Actions), 0)
	events, err := d.host.Store.Events().After(t.Context(), 0, 0, 10)
	must(t, err)
	expect.Mentions(t, "the events", fmt.Sprint(events), "gate g1 has no buttons in [notify.ntfy]: an agent could read the buttons")
}

func TestAnAnswerThatWaitsInTheChannelOutranksTheTimeout(t *testing.T) {
	d, server := deskWithNtfy(t, "MIDWATCH_HOST_GATE_TIMEOUT=1ns")
	d.ask()
	d.ask()
	server.Press(server.Messages("night")[0].Actions[1])
	d.run(&gateTimer{host: d.host, stay: stay{load: &d.load}})
	expect.Equal(t, "the answers", []string{d.answer(1), d.answer(2)}, []string{"no", "yes"})
}

func TestAQuestionTimesOutOnlyIfThatIsSet(t *testing.T) {
	for timeout, want := range map[string]string{"": "", "2h": "yes"} {
		synctest.Test(t, func(t *testing.T) {
			d := newDesk(t, "MIDWATCH_HOST_GATE_TIMEOUT="+timeout)
			timer := &gateTimer{host: d.host, stay: stay{load: &d.load}}
			d.ask()
			time.Sleep(2*time.Hour - time.Second)
			d.run(timer)
			expect.Equal(t, "the answer a second early", d.answer(1), "")
			expect.Equal(t, "the daemon stays", d.load.Stays.Load() > 0, want != "")
			time.Sleep(time.Second)
			d.run(timer)
			expect.Equal(t, "the answer", d.answer(1), want)

			timedOut := func() int {
				summary, err := d.ada.View.Summary(t.Context(), time.Hour)
				must(t, err)
				return len(summary.TimedOut)
			}
			expect.Equal(t, "the summary has it", timedOut() == 1, want != "")
			time.Sleep(2 * time.Hour)
			expect.Equal(t, "a later summary's", timedOut(), 0)
		})
	}
}

func TestATimeoutWaitsAWhileForAChannelThatCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, "MIDWATCH_HOST_GATE_TIMEOUT=1h", "MIDWATCH_NOTIFY_NTFY_URL_ENV=UNSET", "MIDWATCH_NOTIFY_NTFY_BUTTONS=true")
		_, err := d.ada.OpenGate(t.Context(), request.NewGate{Question: "Go on?", Recommendation: "continue"})
		must(t, err)
		time.Sleep(9 * time.Hour)
		woke, timer := time.Now(), &gateTimer{host: d.host, stay: stay{load: &d.load}}
		for pace := (Pace{}); d.answer(1) == ""; pace, _ = timer.RunOnce(t.Context()) {
			time.Sleep(pace.Rest)
		}
		expect.Equal(t, "the wait", time.Since(woke), catchUpPatience)
	})
}
