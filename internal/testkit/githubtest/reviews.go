package githubtest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Comment is in a pull request's conversation, or with a File on one of its lines.
type Comment struct {
	ID           int64
	Author, Body string
	File         string
	Line         int
	OldSide      bool
	Outdated     bool  // its line has changed since
	ReplyTo      int64 // the first comment of its thread
	Resolved     bool  // the thread that it begins is

	review int64
	at     time.Time
}

// The states of a review.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
	Commented        = "COMMENTED"
	Dismissed        = "DISMISSED"
	Unsubmitted      = "PENDING"
)

// Review is a review of a pull request's head.
type Review struct {
	Author, State, Body string
	Comments            []Comment

	id     int64
	commit string
	at     time.Time
}

// Review adds a review, by Writer unless it names an author.
func (h *Hub) Review(number int, review Review) {
	defer h.lock()()
	h.addReview(h.issues[number-1], review)
}

func (h *Hub) addReview(i *issue, review Review) {
	review.id, review.commit, review.Author = h.newID(), i.Head, cmp.Or(review.Author, Writer)
	if review.State != Unsubmitted {
		review.at, i.updatedAt = now(), now()
	}
	i.reviews = append(i.reviews, review)
	for _, c := range review.Comments {
		c.ID, c.Author, c.review, c.at = h.newID(), review.Author, review.id, now()
		i.comments = append(i.comments, c)
	}
}

// Say adds a comment to a pull request's conversation.
func (h *Hub) Say(number int, author, body string) {
	defer h.lock()()
	h.say(h.issues[number-1], author, body)
}

func (h *Hub) say(i *issue, author, body string) {
	i.comments, i.updatedAt = append(i.comments, Comment{ID: h.newID(), Author: author, Body: body, at: now()}), now()
}

// Comments returns a pull request's comments of both kinds, oldest first.
func (h *Hub) Comments(number int) []Comment {
	defer h.lock()()
	return slices.Clone(h.issues[number-1].comments)
}

func (h *Hub) commentObject(i *issue, c Comment) object {
	o := object{"id": c.ID, "user": user(c.Author), "body": c.Body, "created_at": c.at}
	if c.File == "" {
		o["html_url"] = h.pageURL("/pull/%d#issuecomment-%d", i.Number, c.ID)
		return o
	}
	o["html_url"], o["pull_request_review_id"] = h.pageURL("/pull/%d#discussion_r%d", i.Number, c.ID), c.review
	o["path"], o["line"], o["original_line"], o["side"] = c.File, orNull(c.Line), orNull(c.Line), "RIGHT"
	if c.Outdated {
		o["line"] = nil
	}
	if c.OldSide {
		o["side"] = "LEFT"
	}
	if c.ReplyTo != 0 {
		o["in_reply_to_id"] = c.ReplyTo
	}
	return o
}

func (h *Hub) routeReviews() {
	h.routeIssue("GET /pulls/{id}/reviews", func(r *http.Request, i *issue) reply {
		var listed []object
		for _, review := range i.reviews {
			o := object{
				"id": review.id, "user": user(review.Author), "state": review.State, "body": review.Body, "commit_id": review.commit,
				"html_url": h.pageURL("/pull/%d#pullrequestreview-%d", i.Number, review.id),
			}
			if !review.at.IsZero() {
				o["submitted_at"] = review.at
			}
			listed = append(listed, o)
		}
		return h.page(r, "", listed)
	})
	for pattern, onLines := range map[string]bool{"GET /pulls/{id}/comments": true, "GET /issues/{id}/comments": false} {
		h.routeIssue(pattern, func(r *http.Request, i *issue) reply {
			var listed []object
			for _, c := range i.comments {
				if (c.File != "") == onLines {
					listed = append(listed, h.commentObject(i, c))
				}
			}
			return h.page(r, "", listed)
		})
	}
	h.routeIssue("POST /issues/{id}/comments", h.createComment)
	h.routeIssue("POST /pulls/{id}/comments/{thread}/replies", h.createComment)
}

func (h *Hub) createComment(r *http.Request, i *issue) reply {
	var asked struct{ Body string }
	h.read(r, &asked)
	thread := r.PathValue("thread")
	first := slices.IndexFunc(i.comments, func(c Comment) bool {
		return c.File != "" && c.ReplyTo == 0 && strconv.FormatInt(c.ID, 10) == thread
	})
	switch {
	case len([]rune(asked.Body)) > 65536:
		return invalid("Body is too long (maximum is 65536 characters)")
	case thread == "":
		h.say(i, Self, asked.Body)
	case first < 0:
		return notFound
	case slices.ContainsFunc(i.reviews, func(r Review) bool { return r.Author == Self && r.State == Unsubmitted }):
		return invalid("user_id can only have one pending review per pull request")
	default: // A reply comes with a review of its own.
		c := i.comments[first]
		c.Body, c.ReplyTo = asked.Body, c.ID
		h.addReview(i, Review{Author: Self, State: Commented, Comments: []Comment{c}})
	}
	return created(h.commentObject(i, i.comments[len(i.comments)-1]))
}
