package adapter

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// FuzzStream checks, for every CLI, that where a read ends changes no item, and that what is shown is one clean line.
func FuzzStream(f *testing.F) {
	clis := []Adapter{claude, codex, gemini, opencode}
	for i, cli := range clis {
		paths, err := filepath.Glob(recording(cli, "*"))
		check(f, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			check(f, err)
			lines := bytes.SplitAfter(data, []byte("\n"))
			f.Add(uint8(i), bytes.Join(lines[max(len(lines)-4, 0):], nil), uint16(len(path)))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte, cut uint16) {
		cli := clis[int(which)%len(clis)]
		read := func(s *Stream, chunks ...[]byte) (items []fleet.Item) {
			s.written = time.Unix(1766000000, 0)
			s.Zone = time.UTC
			emit := func(item fleet.Item) { items = append(items, item) }
			for _, chunk := range chunks {
				s.split(chunk, emit)
			}
			s.endLine(emit)
			return items
		}
		at := int(cut) % (len(data) + 1)
		items := append(read(cli.Stream(""), data), read(cli.ErrorStream(""), data)...)
		inTwoReads := append(read(cli.Stream(""), data[:at], data[at:]), read(cli.ErrorStream(""), data[:at], data[at:])...)
		if diff := cmp.Diff(items, inTwoReads); diff != "" {
			t.Fatalf("a cut at %d changes what is read:\n%s", at, diff)
		}
		var heard watch.Transcript
		for _, item := range items {
			heard.Add(item)
		}
		if tokens, cost := heard.Usage().Known(); tokens < 0 || cost < 0 || cost > 1e18 {
			t.Errorf("it has used %d tokens and $%g", tokens, cost)
		}
		v := watch.JudgeAgent(watch.Ending{Exit: fleet.Exit{Code: new(0)}}, &heard)
		if v.Outcome == "" || v.Reason == "" || heard.Activity != text.Clean(heard.Activity) {
			t.Errorf("its verdict is %+v, and its activity %q", v, heard.Activity)
		}
		if _, err := json.Marshal(v); err != nil {
			t.Errorf("its verdict cannot be stored: %v", err)
		}
	})
}

// FuzzResetTime checks that the store can record every reset time.
func FuzzResetTime(f *testing.F) {
	for _, words := range []string{
		"limit reached|1766000000", "resets 3pm (America/New_York)", "resets Oct 9, 10:30am (UTC+5:30)",
		"try again at Feb 29th, 2027 8:01 PM", "try again in 2 days 3 hours, and 1.5 minutes", "resets on 2026-02-30 at 24:00",
		`"resets_in_seconds":120`, "retry after 1h2m3s",
	} {
		f.Add(words, uint32(1766000000))
	}
	f.Fuzz(func(t *testing.T, words string, epoch uint32) {
		now := time.Unix(int64(epoch), 0).UTC()
		if at := resetTime(words, now); !at.IsZero() && !time.Unix(0, at.UnixNano()).Equal(at) {
			t.Errorf("%q at %s gives %s, which the store cannot hold", words, now, at)
		}
	})
}
