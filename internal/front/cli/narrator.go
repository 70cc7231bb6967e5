package cli

import (
	"cmp"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

// narrator tells a task's story on a screen. A brief one leaves out the model's
// thoughts and what its tools answered.
func (s *screen) narrator(brief bool) *view.Narrator {
	return &view.Narrator{Tell: func(line view.Line) {
		switch answer := line.Kind == view.LineAnswer; {
		case !brief, !answer && line.Kind != view.LineThought:
			s.say(s.render(line))
		case answer && line.Failed:
			line.Text = "failed: " + text.Line(line.Text, 150)
			s.say(s.render(line))
		}
	}}
}

// render paints a line of a story, which may take several on the screen.
func (s *screen) render(line view.Line) string {
	margin := "  "
	if line.SubAgent {
		margin = "  ┊ "
	}
	switch line.Kind {
	case view.LineRun:
		return s.paint(strong, "── run "+line.Text+", at "+line.At.Local().Format(time.TimeOnly))
	case view.LineNote:
		return s.paint(faint, "· "+line.Text)
	case view.LineWatch:
		return s.paint(warn, "· "+line.Text)
	case view.LineWarning:
		return s.paint(warn, "! "+line.Text)
	case view.LineFailure:
		return s.paint(bad, "✗ "+line.Text)
	case view.LineSuccess:
		return s.paint(good, "✓ "+line.Text)
	case view.LineThought:
		return indented(margin, s.paint(faint, firstLines(line.Text, 6)))
	case view.LineCall:
		return margin + s.paint(strong, "▸ "+line.Tool) + " " + s.paint(normal, line.Text)
	case view.LineAnswer:
		return indented(margin+"    ", s.paint(faint, firstLines(cmp.Or(line.Text, "failed"), 10)))
	case view.LineNotice:
		return margin + s.paint(warn, line.Text)
	case view.LineAside:
		return margin + s.paint(faint, line.Text)
	case view.LineOutput:
		if line.Step != string(fleet.StepAgent) {
			return "    " + s.paint(faint, line.Text)
		}
	}
	return indented(margin, s.paint(normal, line.Text))
}
