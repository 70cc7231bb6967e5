package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
)

// Conversation is the thread of the comments that are on no line, and of the bodies of reviews.
const Conversation = "conversation"

// Comment is something that was said about a pull request.
type Comment struct {
	ID       string // no other comment of the pull request has it
	Thread   string
	Author   string
	Bot      bool // Gitea says this only of its own Actions
	Body     string
	File     string  // empty in the Conversation
	Line     int     // 0 if it is about a whole file
	OldSide  bool    // Line counts in the file as it was before the change
	Verdict  Verdict // of the review whose body it is
	URL      string
	At       time.Time // when others could first read it
	Resolved bool      // its thread is

	// Answer is the key of an answer of midwatch's. Anyone can write what looks like one, which only keeps them from being heard.
	Answer string
	// answerTag stands for the thread that was answered, which may not be the one that the answer is in.
	answerTag string
}

type wireComment struct {
	ID        int64     `json:"id"`
	User      wireUser  `json:"user"`
	Body      string    `json:"body"`
	URL       string    `json:"html_url"`
	CreatedAt time.Time `json:"created_at"`
}

type wireBody struct {
	Body string `json:"body"`
}

// giteaActionsUser is the id under which Gitea's and Forgejo's workflows write.
const giteaActionsUser = -2

// answerMark ends each answer. A forge does not show it, and a quotation of the answer does not end with it on a line of its own.
var answerMark = text.Pattern(`(?:^|\n)<!-- midwatch answer ([0-9a-f]+) (\S+) -->\s*$`)

// comment needs the comment's kind, since each kind is numbered apart.
func (w wireComment) comment(kind, thread string) Comment {
	c := Comment{
		ID: fmt.Sprintf("%s/%d", kind, w.ID), Thread: thread, Body: w.Body, URL: w.URL, At: w.CreatedAt.UTC(),
		Author: w.User.Login, Bot: w.User.Type == "Bot" || w.User.ID == giteaActionsUser,
	}
	if mark := answerMark().FindStringSubmatch(w.Body); mark != nil {
		c.Body = strings.TrimSpace(strings.TrimSuffix(w.Body, mark[0]))
		c.answerTag = mark[1]
		c.Answer, _ = url.QueryUnescape(mark[2])
	}
	return c
}

func (r *repository) Comments(ctx context.Context, number int) ([]Comment, error) {
	reviews, err := r.reviews(ctx, number)
	if err != nil {
		return nil, err
	}
	var comments []Comment
	for _, review := range reviews {
		if verdict, known := verdicts[review.State]; known && !review.dismissed() && strings.TrimSpace(review.Body) != "" {
			body := wireComment{ID: review.ID, User: review.User, Body: review.Body, URL: review.URL, CreatedAt: review.SubmittedAt}
			c := body.comment("review", Conversation)
			c.Verdict = verdict
			comments = append(comments, c)
		}
	}
	onLines, err := r.dialect.lineComments(ctx, number, reviews)
	if err != nil {
		return nil, err
	}
	conversation, err := r.conversation(ctx, number)
	if err != nil {
		return nil, err
	}
	comments = slices.Concat(comments, onLines, conversation)
	slices.SortStableFunc(comments, func(a, b Comment) int { return a.At.Compare(b.At) })
	return comments, nil
}

// conversation stops at a comment that it has seen, since Gitea sends the whole list as every page.
func (r *repository) conversation(ctx context.Context, number int) (comments []Comment, err error) {
	seen := map[int64]bool{}
	for page, err := range pages[wireComment](ctx, r.server, r.at("/issues/%d/comments", number)) {
		if err != nil {
			return nil, err
		}
		before := len(comments)
		for _, from := range page {
			if !seen[from.ID] {
				seen[from.ID] = true
				comments = append(comments, from.comment("comment", Conversation))
			}
		}
		if len(comments) == before {
			break
		}
	}
	return comments, nil
}

func (r *repository) CanWrite(ctx context.Context, user string) (bool, error) {
	type wirePermission struct {
		Permission string `json:"permission"` // GitHub's "maintain" is "write" here, and its "triage" is "read"
	}
	if user == "" { // Their account was deleted.
		return false, nil
	}
	may, err := get[wirePermission](ctx, r.server, r.at("/collaborators/%s/permission", url.PathEscape(user)))
	if Denied.Of(err) {
		return r.dialect.canWriteAnyhow(ctx, user, err)
	}
	return slices.Contains([]string{"write", "admin", "owner"}, may.Permission), unless(Missing, err)
}

// maxAnswerWords keeps an answer below GitHub's limit of 65,536 characters.
const maxAnswerWords = 60_000

func (r *repository) Answer(ctx context.Context, number int, thread, key, words string) error {
	key = cmp.Or(key, "-")
	comments, err := r.Comments(ctx, number)
	if err != nil {
		return err
	}
	tag := digest(thread)[:12]
	for _, c := range comments {
		if c.answerTag == tag && c.Answer == key {
			if genuine, err := r.mayBeOurs(ctx, number, c); genuine || err != nil {
				return err
			}
		}
	}
	// An open code fence would show the mark, but not hide it from answerMark.
	words = text.Head(strings.TrimSpace(words), maxAnswerWords)
	body := fmt.Sprintf("%s\n\n<!-- midwatch answer %s %s -->", words, tag, url.QueryEscape(key))
	if thread == Conversation {
		return r.server.do(ctx, http.MethodPost, r.at("/issues/%d/comments", number), wireBody{body})
	}
	i := slices.IndexFunc(comments, func(c Comment) bool { return c.Thread == thread })
	if i < 0 { // The thread was deleted, so nobody waits for the answer.
		return nil
	}
	err = r.dialect.reply(ctx, number, comments[i], body)
	if Refused.Of(err) || Missing.Of(err) { // As when the token's owner has a review in progress.
		return r.replyInConversation(ctx, number, comments[i], body)
	}
	return err
}

// mayBeOurs keeps a stranger's imitation of an answer from standing in for the real one. Not every token can ask whose it is.
func (r *repository) mayBeOurs(ctx context.Context, number int, c Comment) (bool, error) {
	pull, _, err := r.readPull(ctx, number)
	if err != nil || c.Bot || c.Author == pull.User.Login {
		return err == nil, err
	}
	return r.CanWrite(ctx, c.Author)
}

func (r *repository) replyInConversation(ctx context.Context, number int, to Comment, body string) error {
	return r.server.do(ctx, http.MethodPost, r.at("/issues/%d/comments", number), wireBody{"In answer to " + to.URL + ":\n\n" + body})
}
