package runner

import (
	"slices"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func (r *rig) withService() fleet.Spec {
	spec := r.inPlace()
	spec.Services = []fleet.Service{{Script: fleet.Script{Command: "serve"}, Ready: "ping"}}
	spec.Checks = []fleet.Script{{Command: "test"}}
	spec.Teardown = []fleet.Script{{Command: "clear"}}
	return spec
}

func (s *fakeStep) state() (alive, paused bool) {
	s.executor.locked(func() { alive, paused = s.phase == step.Alive, s.paused })
	return alive, paused
}

func TestAServiceIsAdoptedAndPausedWithItsRun(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.withService())
		service := r.step("service-1")
		ready := r.step("ready-1")
		r.killDaemon()
		r.startDaemon()
		ready.exits(0)
		agent := r.step("agent")
		expect.Equal(t, "whether its marker is the agent's", service.spec.Marker == agent.spec.Marker, false)

		for _, pause := range []bool{true, false} {
			r.person(func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
				return rules.Pause(m, d, fleet.PauseOrder{Resume: !pause})
			})
			_, paused := service.state()
			expect.Equal(t, "whether it is frozen", paused, pause)
		}
		agent.exits(0)
		check := r.step("check-1")
		expect.Equal(t, "whether the check has CI=true", slices.Contains(check.spec.Env, "CI=true"), true)
		check.exits(0)
		teardown := r.step("teardown-1")
		alive, _ := service.state()
		expect.Equal(t, "whether it lives at teardown", alive, false)

		r.person(rules.Cancel)
		r.pass(time.Minute)
		alive, _ = teardown.state()
		expect.Equal(t, "whether teardown goes on after a cancel", alive, true)
		teardown.exits(0)
		r.ends(fleet.Cancelled)
		expect.Equal(t, "the starts", r.starts(), 5)
	})
}

func TestAServiceThatLosesItsKeeperCostsNoStrike(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.withService())
		service := r.step("service-1")
		r.step("ready-1").exits(0)
		r.step("agent").exits(0)
		check := r.step("check-1")
		service.losesItsKeeper()
		check.exits(1)
		r.step("teardown-1").exits(0)
		r.ends(fleet.Lost)
		expect.Equal(t, "the strikes", r.task().Strikes, 0)
	})
}
