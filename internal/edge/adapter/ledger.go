package adapter

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxLedgerFiles bounds the files of one conversation that are read.
const maxLedgerFiles = 1000

// Ledger reads the usage that a CLI writes to files of its own after each response. Such a CLI's stream lacks that of
// sub-agents, or has the usage only at the end, which is too late for a cap, and which a killed run never reaches.
type Ledger interface {
	// Read emits the usage that is new, and any open tool call that the stream does not show.
	// The files are the CLI's, and a run does not depend on them, so errors are ignored.
	Read(ctx context.Context, emit func(fleet.Item))
}

// Ledger returns the ledger of a conversation, for a run that began at some time. It returns nil if the CLI keeps none.
func (a Adapter) Ledger(env proc.Env, session string, began time.Time) Ledger {
	if a.ledger == nil || session == "" {
		return nil
	}
	return a.ledger(env, session, began)
}

// lineLedger is a ledger of files that only grow: one for the conversation, and one for each sub-agent.
type lineLedger struct {
	// find returns the file of the conversation itself, or nothing until that exists.
	find func() string
	// helpers returns the files of its sub-agents, given that file.
	helpers func(main string) []string
	decoder func(path string) decoder

	main    string
	streams map[string]*Stream
}

func (l *lineLedger) Read(ctx context.Context, emit func(fleet.Item)) {
	if l.main == "" {
		l.main, l.streams = l.find(), map[string]*Stream{}
	}
	if l.main == "" {
		return
	}
	l.readFile(ctx, l.main, emit)
	// One file may name the next, so reading goes on until no new one turns up.
	for known := 0; known < len(l.streams); {
		known = len(l.streams)
		for _, path := range l.helpers(l.main) {
			l.readFile(ctx, path, emit)
		}
	}
}

func (l *lineLedger) readFile(ctx context.Context, path string, emit func(fleet.Item)) {
	if l.streams[path] == nil && len(l.streams) < maxLedgerFiles {
		l.streams[path] = &Stream{path: path, decode: l.decoder(path), sideChannel: true}
	}
	// A step may write to the CLI's folder, and a pipe in a file's place has no size, so it is never opened.
	if s := l.streams[path]; s != nil {
		_ = s.Read(ctx, emit)
	}
}

// filesIn returns the paths below a folder that match a pattern, in order. The folder's own name is no pattern.
func filesIn(folder, pattern string) []string {
	found, _ := fs.Glob(os.DirFS(folder), pattern) // A bad pattern finds nothing.
	for i := range found {
		found[i] = filepath.Join(folder, found[i])
	}
	return found
}

func lastOf(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return paths[len(paths)-1]
}
