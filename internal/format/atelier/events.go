package atelier

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path"
	"syscall"
)

// event is a line of events.ndjson.
type event struct {
	Event     string   `json:"event"`
	Timestamp string   `json:"timestamp"`
	Revision  *int64   `json:"revision"`
	RequestID nullable `json:"request_id"`
	Mutations []string `json:"mutations"`
	Summary   string   `json:"summary"`
}

func (f *folder) eventOf(t transaction) event {
	e := event{
		Event: "state_committed", Timestamp: f.now.Format("2006-01-02T15:04:05.000000Z"),
		RequestID: nullable(t.requestID), Summary: cmp.Or(t.message, "state committed"),
	}
	for _, p := range paths(t.names()) {
		e.Mutations = append(e.Mutations, path.Base(p))
	}
	for _, w := range t.writes {
		if r := w.revision(); r != nil && (e.Revision == nil || *r > *e.Revision) {
			e.Revision = r
		}
	}
	return e
}

// isIn reports whether some lines have the event, at whatever time.
func (e event) isIn(lines []byte) bool {
	for line := range bytes.Lines(lines) {
		var logged struct{ Timestamp string }
		if json.Unmarshal(line, &logged) != nil {
			continue
		}
		e.Timestamp = logged.Timestamp
		if bytes.Equal(bytes.TrimSpace(line), compact(e)) {
			return true
		}
	}
	return false
}

func (f *folder) eventsSize() int64 {
	info, err := f.root.Lstat(string(eventsFile))
	if err != nil {
		return 0
	}
	return info.Size()
}

// logEvent adds a transaction's line to the event log, unless an interrupted try has. It comes before the write-ahead
// file goes, so no crash loses the line. The commit stands even if the log cannot be written.
func (f *folder) logEvent(t transaction) {
	e := f.eventOf(t)
	if len(e.Mutations) == 0 || f.checkPlace(eventsFile) != nil {
		return
	}
	log, err := f.root.OpenFile(string(eventsFile), os.O_RDWR|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return
	}
	defer log.Close()
	var since []byte
	if t.eventsSize != nil {
		since, _ = io.ReadAll(io.NewSectionReader(log, max(*t.eventsSize, 0), int64(MaxSize)))
	}
	if !e.isIn(since) {
		line := append(compact(e), '\n')
		if len(since) > 0 && !bytes.HasSuffix(since, []byte("\n")) { // A power cut has torn the last line.
			line = append([]byte("\n"), line...)
		}
		_, _ = log.Write(line)
	}
	_ = log.Sync()
	f.step()
}
