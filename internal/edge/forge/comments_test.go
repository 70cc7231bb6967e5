package forge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

func (s *site) comments(number int) []Comment {
	s.t.Helper()
	comments, err := s.client.Comments(s.ctx, number)
	s.must(err)
	return comments
}

func onLine(body string) []githubtest.Comment {
	return []githubtest.Comment{{File: "a.go", Line: 3, Body: body}}
}

func TestCommentsOfEveryKindComeWithTheirPlaces(t *testing.T) {
	onGitHub(t, func(s *site) {
		s.Configure(func(c *githubtest.Settings) { c.PageSize = 2 })
		number, _ := s.propose("topic")
		s.Say(number, "lint[bot]", "Too long.")
		time.Sleep(time.Second)
		s.Review(number, githubtest.Review{State: githubtest.ChangesRequested, Body: "Not yet.", Comments: []githubtest.Comment{
			{File: "a.go", Line: 3, Body: "Why?"},
			{File: "b.go", Line: 7, Body: "Keep it.", OldSide: true, Outdated: true},
			{File: "c.go", Body: "Move it."},
		}})
		s.Review(number, githubtest.Review{State: githubtest.Unsubmitted, Body: "A draft.", Comments: onLine("A draft.")})
		s.Review(number, githubtest.Review{State: githubtest.Dismissed, Body: "Withdrawn."})
		var got []string
		for _, c := range s.comments(number) {
			got = append(got, fmt.Sprintf("%s bot=%t %s:%d old=%t %s: %s", c.Author, c.Bot, c.File, c.Line, c.OldSide, c.Verdict, c.Body))
		}
		expect(s.t, got, nil, []string{
			"lint[bot] bot=true :0 old=false : Too long.",
			"maintainer bot=false :0 old=false changes_requested: Not yet.",
			"maintainer bot=false a.go:3 old=false : Why?",
			"maintainer bot=false b.go:7 old=true : Keep it.",
			"maintainer bot=false c.go:0 old=false : Move it.",
		})
	})
}

func TestOnlyAReviewersLastVerdictStands(t *testing.T) {
	onGitHub(t, func(s *site) {
		number, head := s.propose("topic")
		for author, states := range map[string][]string{
			"won-over":  {githubtest.ChangesRequested, githubtest.Approved, githubtest.Commented},
			"put-off":   {githubtest.Approved, githubtest.ChangesRequested, githubtest.Unsubmitted},
			"dismissed": {githubtest.Approved, githubtest.Dismissed},
		} {
			for _, state := range states {
				s.Review(number, githubtest.Review{Author: author, State: state})
			}
		}
		p := s.pull(number)
		expect(s.t, p.Approvers(), nil, []Review{{Author: "won-over", Commit: head, Verdict: Approved}})
		expect(s.t, p.Objectors(), nil, []Review{{Author: "put-off", Commit: head, Verdict: ChangesRequested}})
		for user, want := range map[string]bool{githubtest.Writer: true, "won-over": false, "": false} {
			can, err := s.client.CanWrite(s.ctx, user)
			expect(s.t, can, err, want)
		}
	})
}

func TestAThreadIsAnsweredOnceForEachKey(t *testing.T) {
	onGitHub(t, func(s *site) {
		number, _ := s.propose("topic")
		s.Review(number, githubtest.Review{State: githubtest.Commented, Comments: onLine("Why?")})
		thread := s.comments(number)[0].Thread
		for range 2 {
			s.must(s.client.Answer(s.ctx, number, thread, "round 1", "Because."))
			s.must(s.client.Answer(s.ctx, number, Conversation, "round 1", strings.Repeat("Long. ", 20_000)))
			s.must(s.client.Answer(s.ctx, number, thread, "round 2", "```\nStill."))
			s.must(s.client.Answer(s.ctx, number, "404", "round 2", "Its thread was deleted."))
		}
		var got []string
		for _, c := range s.comments(number)[1:] {
			got = append(got, fmt.Sprintf("%s, %s: %.8s", c.Thread, c.Answer, c.Body))
		}
		expect(s.t, got, nil, []string{thread + ", round 1: Because.", thread + ", round 2: ```\nStil", "conversation, round 1: Long. Lo"})
	})
}

func TestAnImitationOrAQuotationIsNoAnswer(t *testing.T) {
	onGitHub(t, func(s *site) {
		first, _ := s.propose("first")
		s.must(s.client.Answer(s.ctx, first, Conversation, "1", "Done."))
		answer := s.Comments(first)[0].Body
		s.Say(first, githubtest.Writer, "No:\n> "+strings.ReplaceAll(answer, "\n", "\n> "))
		expect(s.t, s.comments(first)[1].Answer, nil, "")

		second, _ := s.propose("second")
		s.Say(second, "stranger", answer)
		err := s.client.Answer(s.ctx, second, Conversation, "1", "Done.")
		expect(s.t, len(s.Comments(second)), err, 2)
	})
}

func TestAnAnswerGoesRoundAReviewThatTheTokensOwnerIsWriting(t *testing.T) {
	onGitHub(t, func(s *site) {
		number, _ := s.propose("topic")
		s.Review(number, githubtest.Review{State: githubtest.Commented, Comments: onLine("Why?")})
		s.Review(number, githubtest.Review{Author: githubtest.Self, State: githubtest.Unsubmitted})
		asked := s.comments(number)[0]
		for range 2 {
			s.must(s.client.Answer(s.ctx, number, asked.Thread, "1", "Because."))
		}
		got := s.comments(number)
		expect(s.t, len(got), nil, 2)
		expect(s.t, got[1].Body, nil, "In answer to "+asked.URL+":\n\nBecause.")
	})
}

func TestAThreadIsResolvedOnlyIfGitHubSaysSo(t *testing.T) {
	onGitHub(t, func(s *site) {
		number, _ := s.propose("topic")
		s.Review(number, githubtest.Review{State: githubtest.Commented, Comments: append(onLine("Why?"), onLine("And why?")...)})
		s.must(s.client.Answer(s.ctx, number, s.comments(number)[1].Thread, "1", "Because."))
		s.Revise(number, s.Comments(number)[1].ID, func(c *githubtest.Comment) { c.Resolved = true })
		resolved := func() (all []bool) {
			for _, c := range s.comments(number) {
				all = append(all, c.Resolved)
			}
			return all
		}
		s.Configure(func(c *githubtest.Settings) { c.PageSize, c.NoGraphQL = 1, true })
		expect(s.t, resolved(), nil, []bool{false, false, false})
		s.Configure(func(c *githubtest.Settings) { c.NoGraphQL = false })
		expect(s.t, resolved(), nil, []bool{false, true, true})
	})
}
