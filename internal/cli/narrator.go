package cli

import (
	"cmp"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
)

// narrator tells a task's story on a screen. A brief one leaves out the model's
// thoughts and what its tools answered.
func (s *screen) narrator(brief bool) *service.Narrator {
	return &service.Narrator{Tell: func(line service.Line) {
		switch answer := line.Kind == service.LineAnswer; {
		case !brief, !answer && line.Kind != service.LineThought:
			s.say(s.render(line))
		case answer && line.Failed:
			line.Text = "failed: " + text.Line(line.Text, 150)
			s.say(s.render(line))
		}
	}}
}

// render paints a line of a story, which may take several on the screen.
func (s *screen) render(line service.Line) string {
	margin := "  "
	if line.SubAgent {
		margin = "  ┊ "
	}
	switch line.Kind {
	case service.LineRun:
		return s.paint(strong, "── run "+line.Text+", at "+line.At.Local().Format(time.TimeOnly))
	case service.LineNote:
		return s.paint(faint, "· "+line.Text)
	case service.LineWatch:
		return s.paint(warn, "· "+line.Text)
	case service.LineWarning:
		return s.paint(warn, "! "+line.Text)
	case service.LineFailure:
		return s.paint(bad, "✗ "+line.Text)
	case service.LineSuccess:
		return s.paint(good, "✓ "+line.Text)
	case service.LineThought:
		return indented(margin, s.paint(faint, firstLines(line.Text, 6)))
	case service.LineCall:
		return margin + s.paint(strong, "▸ "+line.Tool) + " " + s.paint(normal, line.Text)
	case service.LineAnswer:
		return indented(margin+"    ", s.paint(faint, firstLines(cmp.Or(line.Text, "failed"), 10)))
	case service.LineNotice:
		return margin + s.paint(warn, line.Text)
	case service.LineAside:
		return margin + s.paint(faint, line.Text)
	case service.LineOutput:
		if line.Step != string(fleet.StepAgent) {
			return "    " + s.paint(faint, line.Text)
		}
	}
	return indented(margin, s.paint(normal, line.Text))
}
