package host

import (
	"bytes"
	"os"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/state"
)

// saveTime is how long an editor may leave the settings file empty while it saves.
const saveTime = 250 * time.Millisecond

// Settings holds the last good settings of the user's file.
type Settings struct {
	current atomic.Pointer[edition]

	// What the file held when it was last read, and what came of loading that.
	content string
	err     error
}

type edition struct {
	config   *config.Config
	replaced chan struct{}
}

// Get returns the settings. Reload must have succeeded once.
func (s *Settings) Get() *config.Config { return s.current.Load().config }

// Watch is Get, with a channel that closes when newer settings replace these.
func (s *Settings) Watch() (*config.Config, <-chan struct{}) {
	current := s.current.Load()
	return current.config, current.replaced
}

// Reload reads the user's file again if it has changed. Only one goroutine may call it.
func (s *Settings) Reload(env proc.Env) error {
	path, old := config.UserFile(env), s.current.Load()
	content, readErr := os.ReadFile(path)
	if len(content) == 0 && s.content != "" { // An editor may be saving the file, and no limit may lapse for that moment.
		time.Sleep(saveTime)
		content, readErr = os.ReadFile(path)
	}
	unchanged := string(content) == s.content && (readErr == nil || os.IsNotExist(readErr))
	if old != nil && s.err == nil && unchanged {
		return nil
	}
	loaded, err := state.LoadConfig(env, "")
	if again, _ := os.ReadFile(path); old != nil && !bytes.Equal(again, content) {
		return s.err // The file changed meanwhile, and the next call reads it.
	}
	s.content, s.err = string(content), err
	if err != nil {
		return err
	}
	s.current.Store(&edition{loaded, make(chan struct{})})
	if old != nil {
		close(old.replaced)
	}
	return nil
}
