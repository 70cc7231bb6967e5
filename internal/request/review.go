package request

import (
	"cmp"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

const maxComments = 500

// Review is a person's decision about the finished work of tasks.
type Review struct {
	Of       Selection      `json:"-"`
	Decision fleet.Decision `json:"decision" doc:"land, pr, accept, reply or reject"`
	Commit   string         `json:"commit,omitempty" doc:"that you have read; if the task has newer work, nothing is done"`

	Text     string    `json:"text,omitempty" doc:"the reply, or why it is accepted or rejected"`
	Comments []Comment `json:"comments,omitempty" doc:"on lines, which go to the agent with the reply"`

	Into      string `json:"into,omitempty" doc:"the branch to land on"`
	Squash    bool   `json:"squash,omitempty"`
	Accept    bool   `json:"accept,omitempty" doc:"accept its concerns, without which it does not land"`
	RequestID string `json:"-"`
}

// Comment is about one line of a change.
type Comment struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Deleted bool   `json:"deleted,omitempty" doc:"the change removes the line, whose number is that in the old file"`
	Quote   string `json:"quote,omitempty" doc:"the line itself"`
	Words   string `json:"text"`
}

// Check refuses what is wrong whatever the tasks are.
func (r Review) Check() error {
	replies := r.Decision == fleet.DecideReply
	switch {
	case !slices.Contains(fleet.Decisions(), r.Decision):
		return fleet.Invalid.Errorf("%q is no decision", text.Line(string(r.Decision), 60)).
			Try("they are: %s", text.List(fleet.Decisions()))
	case r.Decision != fleet.DecideLand && (r.Into != "" || r.Squash):
		return fleet.Invalid.Errorf("--into and --squash are for --land")
	case !replies && len(r.Comments) > 0, r.Text != "" && (r.Decision == fleet.DecideLand || r.Decision == fleet.DecidePull):
		return fleet.Invalid.Errorf("those words would be lost, since only a reply goes to the agent")
	case replies && strings.TrimSpace(r.Text) == "" && len(r.Comments) == 0:
		return fleet.Invalid.Errorf("the reply is empty").Try("say what the agent is to do next")
	case len(r.Comments) > maxComments:
		return fleet.Invalid.Errorf("a reply can have at most %d comments", maxComments)
	}
	for _, c := range r.Comments {
		if c.File == "" || c.Line < 1 || strings.TrimSpace(c.Words) == "" {
			return fleet.Invalid.Errorf("a comment needs a file, a line from 1, and a text")
		}
		if err := cmp.Or(CheckWords("a comment", c.Words, maxNote), CheckText("a comment", c.File, c.Quote)); err != nil {
			return err
		}
	}
	return CheckWords("the reply", r.Text, maxReply)
}
