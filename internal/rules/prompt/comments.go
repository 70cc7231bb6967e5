package prompt

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
)

// Comment is a reviewer's words about one line of a change.
type Comment struct {
	File    string
	Line    int
	Deleted bool   // the line is one that the change removes, and Line counts in the old file
	Quote   string // the line itself, which still finds the place once numbers have moved
	Words   string
}

// Review makes one reply of a reviewer's words and comments.
func Review(words string, comments []Comment) string {
	if len(comments) == 0 {
		return words
	}
	parts := []string{words, "I have read your change. Deal with each of these comments on it."}
	for _, c := range comments {
		place := fmt.Sprintf("%s, line %d:", text.Line(c.File, 1000), c.Line)
		if c.Deleted {
			place = fmt.Sprintf("%s, the line %d that you removed:", text.Line(c.File, 1000), c.Line)
		}
		if quote := text.Line(c.Quote, 300); quote != "" {
			place += "\n> " + quote
		}
		parts = append(parts, place+"\n"+strings.TrimSpace(c.Words))
	}
	return text.Paragraphs(parts...)
}
