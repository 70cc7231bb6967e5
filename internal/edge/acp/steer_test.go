package acp_test

import (
	"fmt"
	"testing"

	"github.com/midwatch/midwatch/internal/edge/acp"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// The greetings of agents that take a message in each of the three ways.
const (
	bridge   = `"_meta":{"steering":{"supported":true}}`
	opencode = `"agentInfo":{"name":"OpenCode"}`
	qwen     = `"agentInfo":{"name":"qwen-code"}`
)

const injected = `{"outcome":"injected"}`

var drains = request(acp.MethodDrain, `{"sessionId":"s"}`)

func TestSteering(t *testing.T) {
	for _, tt := range []struct {
		name, greeting string
		// scene begins in a tool call, when the first reply has just been made.
		scene func(s *stage, prompt requestID)
		want  string // the outcome, how many notes were told, and the story after the call began
	}{
		{"an agent that has no way", ordinary, func(s *stage, prompt requestID) {
			s.getsNothing()
			s.write(built, says("Done."), prompt.endTurn())
		}, "success 0: built | Done."},

		{"by the extension", bridge, func(s *stage, prompt requestID) {
			s.reply("Second", 2)
			s.write(s.gets(acp.MethodSteer, "First", "promptRequired").result(injected))
			s.write(s.gets(acp.MethodSteer, "Second").result(injected))
			expect.Equal(s, "told while the agent only has them in memory", s.soFar().Told, 0)
			s.write(built, says("Done."), prompt.endTurn())
		}, "success 2: built | First | Second | Done."},
		{"by the extension, and the turn takes it and ends at once", bridge, func(s *stage, prompt requestID) {
			s.write(built, s.gets(acp.MethodSteer).result(injected), says("Done."), prompt.endTurn())
		}, "success 1: built | Done. | First"},
		{"by the extension, just after the turn", bridge, func(s *stage, prompt requestID) {
			s.write(built, says("Done."), prompt.endTurn())
			s.write(s.gets(acp.MethodSteer).result(`{"outcome":"promptRequired"}`))
		}, "success 0: built | Done."},
		{"by the extension, which fails, and none may overtake", bridge, func(s *stage, prompt requestID) {
			s.reply("Second", 2)
			s.write(s.gets(acp.MethodSteer).result(`{"outcome":"failed"}`))
			s.getsNothing()
			s.write(built, says("Done."), prompt.endTurn())
		}, "success 0: built | Done."},
		{"by the extension, to a turn that fails while it holds it", bridge, func(s *stage, prompt requestID) {
			s.write(s.gets(acp.MethodSteer).result(injected), prompt.failure(-32603, "Crashed"))
		}, "failed 0: "},

		{"by a second prompt", opencode, func(s *stage, prompt requestID) {
			s.write(built, says("Done."), s.gets("session/prompt", "First").endTurn(), prompt.endTurn())
		}, "success 1: First | built | Done."},
		{"by a second prompt, just after the turn", opencode, func(s *stage, prompt requestID) {
			s.write(built, says("Done. "), prompt.endTurn())
			expect.Equal(s, "it has finished", s.soFar().Finished(), false)
			s.write(says("That too."), s.gets("session/prompt", "First").endTurn())
		}, "success 1: First | built | Done. That too."},
		{"by a second prompt, which is rejected", opencode, func(s *stage, prompt requestID) {
			s.write(s.gets("session/prompt", "First").failure(-32603, "Busy"), built)
			expect.Equal(s, "the reply that is taken back", s.soFar().Untold, 1)
			s.write(says("Done."), prompt.endTurn())
		}, "success 1: First | built | Done."},
		{"by a second prompt, which fails with its turn", opencode, func(s *stage, prompt requestID) {
			s.write(built, s.gets("session/prompt", "First").failure(-32603, "Crashed"), prompt.failure(-32603, "Crashed"))
			expect.Equal(s, "the reply that is taken back", s.soFar().Untold, 0)
		}, "failed 1: First | built"},

		{"by draining", qwen, func(s *stage, prompt requestID) {
			s.getsNothing()
			s.write(built, drains)
			s.gets(`"messages":["First"]`, `"hasQueuedPrompt":false`)
			s.write(drains)
			s.gets(`"messages":[]`)
			s.write(says("Done."), prompt.endTurn())
		}, "success 1: built | First | Done."},
		{"by draining, which the turn does not do again", qwen, func(s *stage, prompt requestID) {
			s.write(built, says("Done."), prompt.endTurn())
		}, "success 0: built | Done."},
		{"by draining, just after the turn", qwen, func(s *stage, prompt requestID) {
			s.write(built, says("Done."), prompt.endTurn(), drains)
		}, "success 0: built | Done."},
	} {
		t.Run(tt.name, func(t *testing.T) {
			play(t, acp.Turn{}, func(s *stage) {
				prompt := s.open(tt.greeting)
				s.write(building)
				expect.Equal(s, "it takes replies", s.soFar().Steerable, tt.greeting != ordinary)
				s.reply("First", 1)
				tt.scene(s, prompt)

				got := s.end()
				story := got.story[min(len("make | "), len(got.story)):]
				expect.Equal(s, "the end", fmt.Sprintf("%s %d: %s", got.Outcome, got.Told, story), tt.want)
				expect.Equal(s, "it takes replies after the turn", got.Steerable, false)
			})
		})
	}
}

func TestNoMoreAreDrainedThanTheAgentTakes(t *testing.T) {
	play(t, acp.Turn{}, func(s *stage) {
		s.open(qwen)
		for i := range 11 {
			s.reply(fmt.Sprint(i+1), i+1)
		}
		s.write(drains)
		s.gets(`"9","10"]`)
		s.write(drains)
		s.gets(`["11"]`)
	})
}
