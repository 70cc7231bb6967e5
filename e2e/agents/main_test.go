//go:build linux

package agents

import (
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
