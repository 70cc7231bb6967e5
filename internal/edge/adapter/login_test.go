package adapter

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestATaskDoesNotGetTheTokenOfItsForge(t *testing.T) {
	var s fleet.Spec
	expect.Equal(t, "with no forge", len(ForgeTokens(s, "claude")), 0)
	s.Issue.Forge.TokenEnv, s.Proposal.Forge.TokenEnv = "GH_TOKEN", "PUSH_TOKEN"
	expect.Equal(t, "withheld", ForgeTokens(s, "claude"), []string{"GH_TOKEN", "PUSH_TOKEN"})
	expect.Equal(t, "from a CLI that logs in with one", ForgeTokens(s, "copilot"), []string{"PUSH_TOKEN"})
}
