package runner

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// listener reads all that an agent CLI tells into one transcript.
type listener struct {
	cli        adapter.Adapter
	transcript watch.Transcript
	// onlySession, if set, is the one session that the stream is believed to have. Any of a step's processes can write to
	// the stream, and the next run's sandbox opens the session that it names.
	onlySession string

	secrets *mask.Filter
	env     proc.Env // of the CLI, which says where its own files are
	streams []namedStream
	ledger  adapter.Ledger // for a CLI that keeps its live usage elsewhere
	began   time.Time      // the run
}

type namedStream struct {
	path   string
	stream *adapter.Stream
}

func newListener(cli adapter.Adapter, folder step.Folder, env proc.Env, secrets *mask.Filter, earlier fleet.Conversation) *listener {
	l := &listener{cli: cli, secrets: secrets, env: env}
	l.transcript.Earlier = earlier
	l.streams = []namedStream{
		{folder.Stderr(), cli.ErrorStream(folder.Stderr())},
		{folder.Stdout(), cli.Stream(folder.Stdout())},
	}
	for _, s := range l.streams {
		s.stream.Zone = adapter.Zone(env)
	}
	return l
}

// listen reads the lines that are new.
func (l *listener) listen(ctx context.Context) error { return l.read(ctx, (*adapter.Stream).Read) }

// finish reads to the very end, once nothing writes any more.
func (l *listener) finish(ctx context.Context) error { return l.read(ctx, (*adapter.Stream).Finish) }

// diagnose corrects a failed result by what the CLI has left, and returns the fault that counts if it gave no result.
func (l *listener) diagnose(e watch.Ending, written time.Time) fleet.Fault {
	left := adapter.Remains{Exit: e.Exit, Stderr: e.Stderr, At: written, Session: l.transcript.Session, Env: l.env}
	if result, failed := l.transcript.Failure(); failed {
		l.add(l.cli.Diagnose(result, left))
	}
	return l.cli.Fault(left)
}

func (l *listener) read(ctx context.Context, read func(*adapter.Stream, context.Context, func(fleet.Item)) error) error {
	// The stream that was written last has the last word, so that a refusal
	// stands only if the model has not answered since.
	slices.SortStableFunc(l.streams, func(a, b namedStream) int { return modified(a.path).Compare(modified(b.path)) })
	for _, s := range l.streams {
		if err := read(s.stream, ctx, l.add); err != nil {
			return err
		}
	}
	if l.ledger == nil {
		l.ledger = l.cli.Ledger(l.env, l.transcript.Session, l.began)
	}
	if l.ledger != nil {
		l.ledger.Read(ctx, func(item fleet.Item) { l.transcript.AddFromLedger(l.masked(item)) })
	}
	return nil
}

// masked hides secrets before the rules reword an item, after which the store would no longer know them.
func (l *listener) masked(item fleet.Item) fleet.Item {
	item.Text = l.secrets.Mask(item.Text)
	return item
}

func (l *listener) add(item fleet.Item) {
	if item.Kind != fleet.ItemSession || l.onlySession == "" || item.ID == l.onlySession {
		l.transcript.Add(l.masked(item))
	}
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
