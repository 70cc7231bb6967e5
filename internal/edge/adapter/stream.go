package adapter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxLine bounds a line. The longest seen from real CLIs are about a tenth of this.
const maxLine = 16 * units.MiB

// decoder emits the items of one line, and reports whether it understood the line. A nil line is the stream's end,
// at which a decoder emits what it has been gathering.
type decoder func(line []byte, emit func(fleet.Item)) bool

// Stream reads a file that a step is still writing, each byte once and in
// bounded memory. It holds no descriptor between reads.
type Stream struct {
	// Zone is the time zone of a reset time that names none. Nil is the local zone.
	Zone *time.Location

	path        string
	decode      decoder
	sideChannel bool // the file is not the CLI's output, so a line that is left out is no progress

	written time.Time // when the file last changed, which may be long before it is read
	offset  int64
	line    []byte // the start of a line that has not ended yet
	dropped int64  // bytes of a line that is too long to keep
}

// Stream returns a reader for the CLI's standard output.
func (a Adapter) Stream(path string) *Stream {
	if !a.Structured() {
		return Lines(path)
	}
	return &Stream{path: path, decode: a.decoder()}
}

// Lines returns a reader that gives each line of a file as an ItemOutput.
func Lines(path string) *Stream { return &Stream{path: path} }

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Read emits the items of the lines that were ended since the last call. It
// stops at the size that the file had at the start, so a flood of output cannot hold it.
func (s *Stream) Read(ctx context.Context, emit func(fleet.Item)) error {
	info, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() <= s.offset {
		return nil
	}
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err = f.Stat(); err != nil {
		return err
	}
	s.written = info.ModTime()
	buf := buffers.Get().(*[64 << 10]byte) //nolint:errcheck // The pool holds nothing else.
	defer buffers.Put(buf)
	for s.offset < info.Size() && ctx.Err() == nil {
		n, err := f.ReadAt(buf[:], s.offset)
		s.offset += int64(n)
		s.split(buf[:n], emit)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Finish is Read for a file that will grow no more, so its last line needs no end.
func (s *Stream) Finish(ctx context.Context, emit func(fleet.Item)) error {
	err := s.Read(ctx, emit)
	if err != nil {
		return err
	}
	if len(s.line) > 0 || s.dropped > 0 {
		s.endLine(emit)
	}
	if s.decode != nil && !s.sideChannel {
		s.decode(nil, emit)
	}
	return nil
}

func (s *Stream) split(chunk []byte, emit func(fleet.Item)) {
	for len(chunk) > 0 {
		part, rest, ended := bytes.Cut(chunk, []byte{'\n'})
		if s.dropped > 0 || len(s.line)+len(part) > int(maxLine) {
			s.dropped += int64(len(s.line) + len(part))
			s.line = nil
		} else {
			s.line = append(s.line, part...)
		}
		if ended {
			s.endLine(emit)
		}
		chunk = rest
	}
}

func (s *Stream) endLine(emit func(fleet.Item)) {
	switch {
	case s.dropped > 0 && s.sideChannel:
	case s.dropped > 0: // Nothing that long is a keep-alive, so it counts as output.
		emit(fleet.Item{Kind: fleet.ItemOutput, Text: fmt.Sprintf("(a line of %s is left out)", units.Size(s.dropped).About())})
	case s.decode == nil:
		emit(fleet.Item{Kind: fleet.ItemOutput, Text: string(s.line)})
	case len(bytes.TrimSpace(s.line)) > 0:
		understood := s.decode(s.line, func(item fleet.Item) { emit(s.withResetTime(item)) })
		if !understood {
			emit(fleet.Item{Kind: fleet.ItemUnknown, Text: string(s.line)})
		}
	}
	s.line = s.line[:0]
	s.dropped = 0
	if cap(s.line) > 256<<10 { // One long line must not cost memory for the rest of the run.
		s.line = nil
	}
}

// withResetTime reads a refusal's reset time from its text, against the time at which the file was written.
func (s *Stream) withResetTime(item fleet.Item) fleet.Item {
	item.Fault = withReset(item.Fault, item.Text, s.written, s.Zone)
	if item.Fault.Outcome != "" {
		item.Text = withoutEpoch(item.Text)
	}
	return item
}
