package review

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/format/patch"
	"github.com/midwatch/midwatch/internal/view"
)

const (
	labelWidth  = 10
	promptLines = 8 // The reviewer has written it.
)

// drawFacts draws what a reviewer needs to know beside the diff. The doubts come first, since one key accepts them.
func drawFacts(p *page) []string {
	item := p.item
	lines := []string{""}
	field := func(label string, style lipgloss.Style, most int, paragraphs ...string) {
		wrapped := wrap(strings.Join(paragraphs, "\n"), p.width-labelWidth)
		if most > 0 && len(wrapped) > most {
			wrapped = append(wrapped[:most-1], fmt.Sprintf("… `midwatch show %d` has more", item.Task.ID))
		}
		for _, line := range wrapped {
			lines = append(lines, dim.Render(cell(label, labelWidth))+style.Render(line))
			label = ""
		}
		if len(wrapped) > 1 {
			lines = append(lines, "")
		}
	}
	field("Doubts", warn, 0, view.Each(item.Doubts, func(doubt string) string { return "It " + doubt })...)
	field("Asked", plain, promptLines, item.Prompt)
	field("Command", plain, promptLines, item.Command)
	field("It said", plain, 0, item.Task.Result)
	field("Checks", plain, 0, item.Checks...)
	field("Spent", plain, 0, item.Spent)
	field("Overlaps", warn, 0, view.Each(item.Overlaps, view.Overlap.Line)...)
	if item.OverlapsUnknown {
		field("Overlaps", dim, 0, "not known, since it changes so many files")
	}
	if item.Task.Cargo != nil {
		field("Brings", warn, 0, item.Task.Cargo.Notes...)
	}
	field("Change", plain, 0, describeChange(p))
	field("", warn, 0, p.change.Caveat)
	return append(lines, "")
}

func describeChange(p *page) string {
	c := p.change
	words := fmt.Sprintf("%s, +%d -%d", text.Count(len(c.Files), "file"), c.Added, c.Deleted)
	switch {
	case p.trouble != nil:
		return p.trouble.Error()
	case c.SinceReview:
		return words + " since your last review; d shows all"
	case len(c.Files) == 0:
		return "none"
	case p.item.LastReview != "":
		return words + "; d shows only what is new since your last review"
	}
	return words + ", on " + p.item.Task.Branch
}

// wrap is how paragraphs from agents and users get onto the screen.
func wrap(words string, width int) []string {
	words = strings.ReplaceAll(strings.TrimSpace(text.Clean(words)), "\t", tab)
	if words == "" {
		return nil
	}
	return strings.Split(ansi.Wrap(patch.Reveal(words), max(width, 1), ""), "\n")
}
