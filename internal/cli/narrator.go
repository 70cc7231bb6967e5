package cli

import (
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
)

// narrator tells a task's story to a person.
type narrator struct {
	*screen
	// brief leaves out the model's thoughts and what its tools answered.
	brief bool
	said  string // the agent's last message
}

func (n *narrator) Event(e service.Event) {
	switch e.Kind {
	case fleet.EventRun:
		switch fleet.RunState(e.To) {
		case fleet.RunCreated:
			n.print(strong, "── run %s, at %s", e.Run, e.At.Local().Format("15:04:05"))
		case fleet.RunRunning:
			n.print(faint, "· %s", e.Reason)
		case fleet.RunFailed:
			n.print(bad, "✗ %s", e.Reason)
		case fleet.RunDone:
			n.print(good, "✓ %s", e.Reason)
		}
	case fleet.EventStep:
		name, detail, _ := strings.Cut(e.Reason, ": ")
		kind, _, _ := strings.Cut(name, "-")
		if e.To == fleet.StepStarted && kind != string(fleet.StepAgent) {
			n.print(faint, "· %s: %s", kind, detail)
		}
	case fleet.EventWatch:
		n.print(warn, "· %s", e.Reason)
	case fleet.EventWarning:
		n.print(warn, "! %s", e.Reason)
	case fleet.EventTask:
		n.move(fleet.TaskState(e.From), fleet.TaskState(e.To), e.Reason)
	case fleet.EventGate:
		if e.To != "" {
			n.print(warn, "· gate %s: %s", e.To, e.Reason)
		}
	}
}

// move tells those of a task's moves that its runs do not.
func (n *narrator) move(from, to fleet.TaskState, reason string) {
	validated := from == fleet.TaskValidating || from == fleet.TaskReviewing
	switch {
	case to == fleet.TaskReady && (validated || from == fleet.TaskRunning):
		why, _, _ := strings.Cut(reason, ": ") // The rest was said when the run ended.
		n.print(warn, "· it will be retried (%s)", why)
	case to == fleet.TaskDone && validated:
		n.print(good, "✓ %s", reason)
	case to == "" || to == fleet.TaskCandidate && validated:
		n.print(faint, "· %s", reason)
	}
}

func (n *narrator) Item(from service.Origin, item fleet.Item) {
	margin := "  "
	if item.Agent != "" {
		margin = "  ┊ "
	}
	show := func(t tone, lead, words string) { n.say(indented(margin+lead, n.paint(t, words))) }
	switch item.Kind {
	case fleet.ItemOutput:
		n.output(from, item.Text)
	case fleet.ItemMessage:
		n.said = item.Text
		show(normal, "", strings.TrimSpace(item.Text))
	case fleet.ItemThought:
		if !n.brief && strings.TrimSpace(item.Text) != "" {
			show(faint, "", firstLines(item.Text, 6))
		}
	case fleet.ItemToolOpened:
		n.say(margin + n.paint(strong, "▸ "+item.Name) + " " + n.paint(normal, text.Line(item.Text, 200)))
	case fleet.ItemToolClosed:
		if words := strings.TrimSpace(item.Text); words != "" && !n.brief {
			show(faint, "    ", firstLines(words, 10))
		} else if item.Failed {
			show(faint, "    ", "failed: "+text.Line(words, 150))
		}
	case fleet.ItemNotice, fleet.ItemLimit:
		show(warn, "", text.Line(item.Text, 300))
	case fleet.ItemResult:
		if !item.Failed && item.Text != "" && item.Text != n.said {
			show(normal, "", strings.TrimSpace(item.Text))
		}
	case fleet.ItemUnknown:
		show(faint, "", text.Line(item.Text, 300))
	}
}

func (n *narrator) output(from service.Origin, line string) {
	// A progress bar redraws itself after a carriage return; its last state is enough.
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	switch {
	case from.Step != string(fleet.StepAgent):
		n.print(faint, "    %s", line)
	case !from.Stderr:
		n.print(normal, "  %s", line)
	case !strings.HasPrefix(line, "Reading prompt from stdin"):
		n.print(faint, "  %s", line)
	}
}
