package daemon

import (
	"bytes"
	"os"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

const saveTime = 250 * time.Millisecond

// settings holds the last good ones.
type settings struct {
	good atomic.Pointer[config.Config]

	// What the file held when it was last read, and what came of that.
	content string
	err     error
}

func (s *settings) get() *config.Config { return s.good.Load() }

// reload reads the user's file again if it has changed. Only the loop calls it.
func (s *settings) reload(env proc.Env) error {
	content, readErr := os.ReadFile(config.UserFile(env))
	if len(content) == 0 && s.content != "" { // An editor may be saving it, and no limit may lapse for that moment.
		time.Sleep(saveTime)
		content, readErr = os.ReadFile(config.UserFile(env))
	}
	if s.get() != nil && s.err == nil && string(content) == s.content && (readErr == nil || os.IsNotExist(readErr)) {
		return nil
	}
	c, err := state.LoadConfig(env, "")
	if again, _ := os.ReadFile(config.UserFile(env)); s.get() != nil && !bytes.Equal(again, content) {
		return s.err // It changed meanwhile, and the next tick reads it.
	}
	if s.content, s.err = string(content), err; err == nil {
		s.good.Store(c)
	}
	return err
}

func settingsFinding(err error) rules.Finding {
	finding := rules.Finding{Type: "bad_settings", Priority: fleet.P2}
	if err != nil {
		finding.Message = "The daemon keeps its last good settings: " + err.Error()
	}
	return finding
}
