package review

import (
	"github.com/midwatch/midwatch/internal/format/patch"
	"github.com/midwatch/midwatch/internal/view"
)

// page is one task, as a column that scrolls. Its first section is the facts, and each file is another. A section is
// drawn only when it comes into sight, so a large change opens as fast as a small one.
type page struct {
	item    view.ReviewAtCommit
	change  view.Change
	trouble error // why there is no change to show

	width, height int
	palette       palette
	folded        []bool     // for each section
	drawn         [][]string // likewise; nil until it is needed

	section, line int // of the top line on screen
}

func newPage(item view.ReviewAtCommit, change view.Change, trouble error) *page {
	p := &page{item: item, change: change, trouble: trouble, folded: []bool{false}}
	for _, f := range change.Files {
		p.folded = append(p.folded, f.Fold != "")
	}
	p.drawn = make([][]string, len(p.folded))
	return p
}

func (p *page) layOut(width, height int, colours palette) {
	p.height = height
	if width != p.width || colours != p.palette {
		p.width, p.palette = width, colours
		clear(p.drawn)
		p.line = min(p.line, len(p.linesOf(p.section))-1)
	}
}

// file returns the file at the top of the screen, or nil.
func (p *page) file() *patch.File {
	if p.section == 0 {
		return nil
	}
	return &p.change.Files[p.section-1]
}

// linesOf returns a section's lines, of which it has at least one.
func (p *page) linesOf(section int) []string {
	switch {
	case p.drawn[section] != nil:
	case section == 0:
		p.drawn[0] = drawFacts(p)
	default:
		p.drawn[section] = drawFile(p.change.Files[section-1], p.folded[section], p.width, p.palette)
	}
	return p.drawn[section]
}

// visible returns the lines on screen, and whether more follow.
func (p *page) visible() (lines []string, more bool) {
	for section, from := p.section, p.line; section < len(p.drawn); section, from = section+1, 0 {
		rest := p.linesOf(section)[from:]
		if room := p.height - len(lines); len(rest) > room {
			return append(lines, rest[:room]...), true
		}
		lines = append(lines, rest...)
	}
	return lines, false
}

// scroll moves down by some lines, or up, and stops once the end is in sight.
func (p *page) scroll(by int) {
	for ; by > 0; by-- {
		if _, more := p.visible(); !more {
			return
		}
		p.line++
		if p.line == len(p.linesOf(p.section)) {
			p.jumpTo(p.section + 1)
		}
	}
	for ; by < 0 && p.section+p.line > 0; by++ {
		if p.line == 0 {
			p.section--
			p.line = len(p.linesOf(p.section))
		}
		p.line--
	}
}

func (p *page) jumpTo(section int) {
	if section >= 0 && section < len(p.drawn) {
		p.section, p.line = section, 0
	}
}

func (p *page) jumpToEnd() {
	p.jumpTo(len(p.drawn) - 1)
	p.line = len(p.linesOf(p.section)) - 1
	p.scroll(1 - p.height)
}

// toggleFold folds or unfolds the file at the top of the screen. From the facts it goes to the first file.
func (p *page) toggleFold() {
	p.jumpTo(max(p.section, 1))
	if p.section > 0 {
		p.folded[p.section] = !p.folded[p.section]
		p.drawn[p.section] = nil
	}
}
