// Package patch turns git's patch into what a reviewer reads: files, numbered lines, colours, and a mark for each
// character that would be invisible. All its text is safe to show as it is, and none of the patch's is dropped unsaid.
package patch

import (
	"bytes"
	"strings"

	"github.com/midwatch/midwatch/internal/base/units"
)

// A Collector keeps this much of one file's lines, and of all. A file beyond that is listed and counted, as TooLarge.
const (
	LargestFile  = 4 * units.MiB
	largestPatch = 128 * units.MiB
)

const (
	fileMark = "diff --git "
	hunkMark = "@@"
)

// Collector takes a patch as git writes it, and parts it into files in bounded memory. The zero value is ready.
//
// A file's content cannot be taken for a header, since git begins each line of content with a sign or a space.
type Collector struct {
	sections []*section
	kept     int
	start    []byte // of the present line, until it is long enough to tell what the line is
	midLine  bool   // the present line's start has been dealt with
}

// section is one file's part of a patch.
type section struct {
	header, body   strings.Builder
	inBody, cut    bool
	added, deleted int
	size, odd      int // the bytes of the body, and those of them that text does not have
	hasNUL         bool
}

func (c *Collector) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		ends := bytes.HasSuffix(piece, []byte("\n"))
		if c.midLine {
			c.keep(piece)
			c.midLine = !ends
			continue
		}
		c.start = append(c.start, piece...)
		if ends || len(c.start) >= len(fileMark) {
			c.beginLine(c.start)
			c.keep(c.start)
			c.start, c.midLine = c.start[:0], !ends
		}
	}
	return len(p), nil
}

func (c *Collector) beginLine(start []byte) {
	if bytes.HasPrefix(start, []byte(fileMark)) || len(c.sections) == 0 {
		c.sections = append(c.sections, &section{})
	}
	switch s := c.sections[len(c.sections)-1]; {
	case !s.inBody:
		s.inBody = bytes.HasPrefix(start, []byte(hunkMark))
	case start[0] == '+':
		s.added++
	case start[0] == '-':
		s.deleted++
	}
}

func (c *Collector) keep(piece []byte) {
	s := c.sections[len(c.sections)-1]
	if !s.inBody {
		s.header.Write(piece)
		return
	}
	s.size += len(piece)
	for _, b := range piece {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			s.odd++
			s.hasNUL = s.hasNUL || b == 0
		}
	}
	if s.cut || s.size > int(LargestFile) || c.kept+len(piece) > int(largestPatch) {
		c.kept -= s.body.Len()
		s.body.Reset()
		s.cut = true
		return
	}
	s.body.Write(piece)
	c.kept += len(piece)
}

// binary is stricter than git, to which one NUL in a script's comment would be enough to hide the script.
// A ninth of random bytes are odd.
func (s *section) binary() bool { return s.hasNUL && s.odd*25 > s.size }

// Files returns every file of the patch. The generated ones are named by the caller, who must not take the patch's word for it.
func (c *Collector) Files(generated []string) []File {
	isGenerated := map[string]bool{}
	for _, path := range generated {
		isGenerated[path] = true
	}
	files := make([]File, len(c.sections))
	for i, s := range c.sections {
		files[i] = s.file(isGenerated)
	}
	return files
}
