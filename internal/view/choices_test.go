package view

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/mask"
)

func TestAProjectsSettingsAreShownWithoutTheirSecrets(t *testing.T) {
	const value = "k3Jx9QmZ27vLp0Rt"
	command := []string{"API_TOKEN=" + value + " make test"}
	shown := projectSettings(config.Task{Setup: command, Check: command}, mask.None())
	if !shown.Masked || strings.Contains(shown.Setup[0]+shown.Checks[0], value) || !strings.HasSuffix(shown.Checks[0], "make test") {
		t.Errorf("got %+v", shown)
	}
}
