package mask

import (
	"bytes"
	"io"
)

// Lines masks what write writes on its way to w, a line at a time.
func (f *Filter) Lines(w io.Writer, write func(io.Writer) error) error {
	lines := &lineWriter{filter: f, to: w}
	if err := write(lines); err != nil {
		return err
	}
	return lines.pass(len(lines.held))
}

type lineWriter struct {
	filter *Filter
	to     io.Writer
	held   []byte // a line that has not ended
}

func (l *lineWriter) Write(data []byte) (int, error) {
	before := len(l.held)
	l.held = append(l.held, data...)
	if last := bytes.LastIndexByte(data, '\n'); last >= 0 {
		return len(data), l.pass(before + last + 1)
	}
	return len(data), nil
}

func (l *lineWriter) pass(n int) error {
	if n == 0 {
		return nil
	}
	_, err := io.WriteString(l.to, l.filter.Mask(string(l.held[:n])))
	l.held = append(l.held[:0], l.held[n:]...)
	return err
}
