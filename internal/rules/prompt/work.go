package prompt

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// CommitMessage describes a task's work, by a subject and its agent's last message.
func CommitMessage(t fleet.Task, result string) string {
	if t.Spec.Agent.Adapter == fleet.Plain { // A command's last line is no summary.
		result = ""
	}
	result = defuseClosings(result)
	trailers := fmt.Sprintf("Midwatch-Task: %d\n", t.ID)
	if of := t.Spec.Undoes; of != 0 {
		result = text.Paragraphs(fmt.Sprintf("This reverts the landing of task %d, %s.", of, t.Spec.Place.Base), result)
		trailers += fmt.Sprintf("%s: %d\n", fleet.UndoTrailer, of)
	}
	return text.Paragraphs(commitSubject(t), text.Head(result, 4000), trailers)
}

// commitSubject says what a round of feedback was for, since the title is on the task's first commit already.
func commitSubject(t fleet.Task) string {
	feedback := t.Pull.Follow.Feedback
	if feedback == nil {
		return t.Title
	}
	var deeds []string
	if len(feedback.Failures) > 0 {
		deeds = append(deeds, "fix CI")
	}
	if len(feedback.Comments) > 0 {
		deeds = append(deeds, "address review comments")
	}
	if len(feedback.Take) > 0 && (len(deeds) == 0 || feedback.Counts.Conflict > 0) { // A clean merge has its own commit.
		deeds = append(deeds, "merge "+cmp.Or(feedback.Take[len(feedback.Take)-1].Base, "others' commits"))
	}
	if len(deeds) == 0 {
		return t.Title
	}
	subject := strings.Join(deeds, ", ")
	return strings.ToUpper(subject[:1]) + subject[1:]
}

// IssueTitle makes a task's title of an issue's. A forge obeys it too, as the title of a pull request and the subject of a commit.
func IssueTitle(title string, limit int) string {
	return text.Line(defuseClosings(text.Line(title, limit)), limit)
}

// literalList sets lines in a block of code below a heading. They hold names that an agent chose, which must not become markup.
func literalList(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var block strings.Builder
	for _, line := range lines {
		block.WriteString("\n    " + defuseClosings(text.Line(line, 1000)))
	}
	return heading + "\n" + block.String()
}
