package daemon

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/watch"
)

// listener reads all that an agent CLI tells into one transcript.
type listener struct {
	cli        adapter.Adapter
	transcript watch.Transcript

	saved   proc.Env
	zone    *time.Location // the CLI's, in which it states times
	streams []namedStream
	usage   *adapter.Stream // for a CLI that keeps its live usage elsewhere
}

type namedStream struct {
	path string
	*adapter.Stream
}

func newListener(cli adapter.Adapter, folder keeper.Folder, env proc.Env) *listener {
	l := &listener{cli: cli, saved: env, zone: adapter.Zone(env)}
	l.streams = []namedStream{{folder.Stderr(), cli.ErrorStream(folder.Stderr())}, {folder.Stdout(), cli.Stream(folder.Stdout())}}
	for _, s := range l.streams {
		s.Zone = l.zone
	}
	return l
}

// listen reads what is new; the last time, to the very end.
func (l *listener) listen(ctx context.Context, last bool) error {
	// The stream that was written last has the last word, so that a refusal
	// stands only if the model has not answered since.
	slices.SortStableFunc(l.streams, func(a, b namedStream) int { return modified(a.path).Compare(modified(b.path)) })
	read := (*adapter.Stream).Read
	if last {
		read = (*adapter.Stream).Finish
	}
	for _, s := range l.streams {
		if err := read(s.Stream, ctx, l.transcript.Add); err != nil {
			return err
		}
	}
	if l.usage == nil && l.transcript.Session != "" {
		l.usage = l.cli.UsageStream(l.saved, l.transcript.Session)
	}
	if l.usage != nil {
		_ = l.usage.Read(ctx, l.transcript.Add) // The file is the CLI's, and the run does not depend on it.
	}
	return nil
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
